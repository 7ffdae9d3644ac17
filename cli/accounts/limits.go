package accounts

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sitebox/internal/book"
	"sitebox/internal/getopt"
	"sitebox/internal/units"
)

// limitWord is one of sacctmgr's names for a kind of limit or, if of is set, for one resource of it.
type limitWord struct {
	// names starts with the head of its column.
	names, kind, of string
	width           int
	help            string
}

func limitWords() []limitWord {
	return []limitWord{
		{"MaxJobs", "MaxJobsPerUser", "", 7, "running jobs of one user"},
		{"MaxJobsPU MaxJobsPerUser", "MaxJobsPerUser", "", 9, "running jobs of one user"},
		{"MaxJobsPA MaxJobsPerAccount", "MaxJobsPerAccount", "", 9, "running jobs of one account, for a QOS"},
		{"GrpJobs", "GrpJobs", "", 7, "running jobs of all together"},
		{"MaxSubmit MaxSubmitJobs", "MaxSubmitJobsPerUser", "", 9, "waiting and running jobs of one user"},
		{"MaxSubmitPU MaxSubmitJobsPerUser MaxSubmitJobsPU", "MaxSubmitJobsPerUser", "", 11, "waiting and running jobs of one user"},
		{"MaxSubmitPA MaxSubmitJobsPerAccount MaxSubmitJobsPA", "MaxSubmitJobsPerAccount", "", 11, "waiting and running jobs of one account, for a QOS"},
		{"GrpSubmit GrpSubmitJobs", "GrpSubmitJobs", "", 9, "waiting and running jobs of all together"},
		{"MaxWall MaxWallDurationPerJob", "MaxWallDurationPerJob", "", 11, "the time limit of one job"},
		{"GrpWall", "GrpWall", "", 11, "the time that all jobs together may run for"},
		{"MaxTRES MaxTRESPerJob MaxTRESPJ", "MaxTRESPerJob", "", 13, "resources of one job, such as cpu=8,mem=64G,gres/gpu=2"},
		{"MinTRES MinTRESPerJob", "MinTRESPerJob", "", 13, "the least resources of one job, for a QOS"},
		{"MaxTRESPerNode MaxTRESPN", "MaxTRESPerNode", "", 14, "resources of one job on one node"},
		{"MaxTRESPU MaxTRESPerUser", "MaxTRESPerUser", "", 13, "resources that one user holds, for a QOS"},
		{"MaxTRESPA MaxTRESPerAccount", "MaxTRESPerAccount", "", 13, "resources that one account holds, for a QOS"},
		{"GrpTRES", "GrpTRES", "", 13, "resources that all hold together"},
		{"MaxTRESMins MaxTRESMinsPerJob", "MaxTRESMinsPerJob", "", 13, "resources times minutes, for one job"},
		{"GrpTRESMins", "GrpTRESMins", "", 13, "resources times minutes, that all may use together"},
		{"GrpTRESRunMins", "GrpTRESRunMins", "", 13, "resources times the minutes left, of all running jobs"},
		{"MaxTRESRunMinsPU MaxTRESRunMinsPerUser", "MaxTRESRunMinsPerUser", "", 16, "the same of one user's, for a QOS"},
		{"MaxTRESRunMinsPA MaxTRESRunMinsPerAccount", "MaxTRESRunMinsPerAccount", "", 16, "the same of one account's, for a QOS"},
		{"MaxCPUs MaxCPUsPerJob", "MaxTRESPerJob", book.CPUs, 8, ""},
		{"MaxNodes MaxNodesPerJob", "MaxTRESPerJob", book.Nodes, 8, ""},
		{"MinCPUs MinCPUsPerJob", "MinTRESPerJob", book.CPUs, 8, ""},
		{"MaxCPUsPU MaxCPUsPerUser", "MaxTRESPerUser", book.CPUs, 9, ""},
		{"MaxNodesPU MaxNodesPerUser", "MaxTRESPerUser", book.Nodes, 10, ""},
		{"MaxCPUMins MaxCPUMinsPerJob", "MaxTRESMinsPerJob", book.CPUs, 11, ""},
		{"GrpCPUs", "GrpTRES", book.CPUs, 8, ""},
		{"GrpMem GrpMemory", "GrpTRES", book.Memory, 7, ""},
		{"GrpNodes", "GrpTRES", book.Nodes, 8, ""},
		{"GrpCPUMins", "GrpTRESMins", book.CPUs, 11, ""},
		{"GrpCPURunMins", "GrpTRESRunMins", book.CPUs, 13, ""},
	}
}

func (w limitWord) meaning() string {
	if w.of != "" {
		return "one resource of the TRES limit of that name"
	}
	return w.help
}

func (w limitWord) Kind() book.Kind { return book.Limit{Name: w.kind}.Kind() }

// set returns limits with a value put in. A list changes only the resources that it names, and -1 clears.
func (w limitWord) set(limits book.Limits, text string) (book.Limits, error) {
	items := []string{w.of + "=" + text}
	if w.of == "" && w.Kind().ByResource {
		if items = getopt.Split(text); text == "-1" || text == "" {
			return w.clear(limits), nil
		}
	}
	for _, item := range items {
		of, amount, ok := strings.Cut(item, "=")
		if !ok {
			return nil, fmt.Errorf("%.40q is not RESOURCE=AMOUNT, such as cpu=4 or gres/gpu=1", item)
		}
		l := book.Limit{Name: w.kind, Of: resourceName(of)}
		var err error
		if l.Value, err = parseAmount(l, strings.TrimSpace(amount)); err != nil {
			return nil, err
		}
		limits = limits.With(l)
	}
	return limits, nil
}

func (w limitWord) clear(limits book.Limits) book.Limits {
	for _, l := range limits {
		if l.Name == w.kind {
			limits = limits.With(book.Limit{Name: l.Name, Of: l.Of, Value: -1})
		}
	}
	return limits
}

// resourceName puts a resource into the form in which it is stored. A licence keeps its case.
func resourceName(text string) string {
	name := strings.ToLower(strings.TrimSpace(text))
	switch {
	case strings.HasPrefix(name, book.Licenses):
		return book.Licenses + strings.TrimSpace(text)[len(book.Licenses):]
	case name == "gpu" || strings.HasPrefix(name, "gpu:"):
		return "gres/" + name
	}
	return strings.Replace(name, "gres:", "gres/", 1)
}

func parseAmount(l book.Limit, text string) (int64, error) {
	switch {
	case text == "-1" || text == "" || strings.EqualFold(text, "unlimited"):
		return -1, nil
	case l.Of == book.Memory:
		return units.ParseMemory(text)
	case l.Of == "" && l.Kind().Timed():
		d, err := units.ParseDuration(text)
		return int64((d + time.Minute - 1) / time.Minute), err
	}
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a whole number, or -1 for no limit", text)
	}
	return int64(n), nil
}

func (w limitWord) show(limits book.Limits) string {
	var items []string
	for _, l := range limits {
		switch {
		case l.Name != w.kind || w.of != "" && l.Of != w.of:
		case l.Of == "" && l.Kind().Timed():
			return units.FormatClock(time.Duration(l.Value) * time.Minute)
		case l.Of == w.of:
			return strconv.FormatInt(l.Value, 10)
		case l.Of == book.Memory:
			items = append(items, l.Of+"="+units.FormatMemory(l.Value))
		default:
			items = append(items, fmt.Sprintf("%s=%d", l.Of, l.Value))
		}
	}
	slices.Sort(items)
	return strings.Join(items, ",")
}
