package accounts

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os/user"
	"slices"
	"strings"
	"time"

	"sitebox/cli/table"
	"sitebox/internal/api"
	"sitebox/internal/book"
)

// line is a row of a report, about one resource.
type line struct {
	account, user string
	used          api.Use
	resource      string
}

func (l line) amount() int64 { return l.used.Of(l.resource) }

// sums adds the rows up, for each pair of account and user that keys gives them, and sorts the sums by those.
func (r *reporter) sums(keys func(api.ReportRow) [][2]string) (lines []line) {
	sums := map[[2]string]api.Use{}
	for _, row := range r.rows {
		for _, key := range keys(row) {
			sums[key] = sums[key].Plus(row.Used)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(sums), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		lines = append(lines, line{key[0], key[1], sums[key], r.measured()[0]})
	}
	return lines
}

func (r *reporter) measured() []string {
	if len(r.resources) == 0 {
		return []string{book.CPUs}
	}
	return r.resources
}

func (r *reporter) byUser() []line {
	lines := r.sums(func(row api.ReportRow) [][2]string { return [][2]string{{only(!r.group, row.Account), row.User}} })
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(b.amount(), a.amount()) })
	return lines
}

func (r *reporter) utilization() error {
	return r.print("Cluster Utilization", false, "Cluster,"+only(r.resources != nil, "TRESName,")+"Allocated,Down,PlannedDown,Idle,Planned,Reported",
		r.sums(func(api.ReportRow) [][2]string { return [][2]string{{}} }))
}

func (r *reporter) usersByAccount() error {
	return r.print("Cluster/User/Account Utilization", true, "Cluster,Login,Proper,Account,"+r.usedColumns(), r.byUser())
}

func (r *reporter) topUsers() error {
	lines := r.byUser()
	lines = lines[:min(len(lines), r.top)]
	for i := range lines {
		var accounts []string
		for _, row := range r.rows {
			if r.group && row.User == lines[i].user {
				accounts = append(accounts, row.Account)
			}
		}
		lines[i].account += strings.Join(slices.Compact(accounts), ", ")
	}
	return r.print(fmt.Sprintf("Top %d Users", r.top), true, "Cluster,Login,Proper,Account,"+r.usedColumns(), lines)
}

// path names an account and those above it, from root down. One that the site has not defined lies in root.
func (r *reporter) path(account string) []string {
	names := []string{account}
	for _, a := range r.site.Book.Line(account) {
		names = append(names, a.Name)
	}
	slices.Reverse(names)
	return slices.Compact(names)
}

func (r *reporter) accountsByUser() error {
	lines := r.sums(func(row api.ReportRow) [][2]string {
		keys := [][2]string{{row.Account, row.User}}
		for _, name := range r.path(row.Account) {
			if r.users == nil && (r.accounts == nil || r.site.Book.Within(strings.ToLower(name), r.accounts...)) {
				keys = append(keys, [2]string{name, ""})
			}
		}
		return keys
	})
	slices.SortStableFunc(lines, func(a, b line) int { return slices.Compare(r.path(a.account), r.path(b.account)) })
	for i, l := range lines {
		if r.tree {
			lines[i].account = indented(len(r.path(l.account))-1+min(1, len(l.user)), l.account)
		}
	}
	return r.print("Cluster/Account/User Utilization", true, "Cluster,Account,Login,Proper,"+r.usedColumns(), lines)
}

func (r *reporter) usedColumns() string {
	if r.resources == nil {
		return "Used,Energy"
	}
	return "TRESName,Used"
}

func (r *reporter) print(title string, timed bool, format string, lines []line) error {
	var rows []line
	for _, l := range lines {
		for _, l.resource = range r.measured() {
			rows = append(rows, l)
		}
	}
	fields := r.fields(rows)
	if _, err := fields.ParseReport(cmp.Or(r.format, format)); err != nil {
		return err
	}
	unit := only(r.unit != "percent", cmp.Or(only(r.resources != nil, "TRES "), "CPU ")) + r.unitName()
	r.printTitle(title, timed, "Usage reported in "+unit)
	return printReport(r.c, fields, cmp.Or(r.format, format), rows, r.style)
}

func (r *reporter) printTitle(title string, timed bool, unit string) {
	if !r.style.Heads() {
		return
	}
	rule, clock := strings.Repeat("-", 80), r.c.Clock()
	r.c.Printf("%s\n%s %s - %s%s\n%s\n%[1]s\n", rule, title, clock.Format(r.period.From, ""), clock.Format(r.period.To.Add(-time.Second), ""),
		only(timed, fmt.Sprintf(" (%d secs)", r.period.To.Unix()-r.period.From.Unix())), unit)
}

func (r *reporter) unitName() string {
	const percentage = "Percentage of Total"
	return cmp.Or(map[byte]string{'s': "Seconds", 'm': "Minutes", 'h': "Hours"}[r.unit[0]], percentage) + only(strings.HasSuffix(r.unit, "per"), "/"+percentage)
}

// quantity writes an amount in the unit that was asked for.
func (r *reporter) quantity(amount, whole int64) string {
	percentage := fmt.Sprintf("%.2f%%", 100*ratio(amount, whole))
	size, timed := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour}[r.unit[0]]
	if !timed {
		return percentage
	}
	return fmt.Sprintf("%.0f", ratio(amount, size.Milliseconds())) + only(strings.HasSuffix(r.unit, "per"), "("+percentage+")")
}

func (r *reporter) fields(rows []line) table.Fields[line] {
	text := func(spec, head string, width int, help string, get func(line) string) table.Field[line] {
		return table.New(spec, head, help, get).Wide(width)
	}
	number := func(spec, head, help string, get func(l line, capacity int64) int64) table.Field[line] {
		f := text(spec, head, 8, help, func(l line) string {
			capacity := max(r.capacity.Of(l.resource), l.amount())
			return r.quantity(get(l, capacity), capacity)
		})
		for _, l := range rows {
			f.Width = max(f.Width, len(f.Text(l)))
		}
		return f
	}
	none, used := func(line, int64) int64 { return 0 }, func(l line, _ int64) int64 { return l.amount() }
	const unrecorded = "always 0: it is not recorded"
	accountWidth := 15
	if r.tree {
		accountWidth = -20
	}
	return table.Fields[line]{
		text("Cluster", "", 9, "the cluster's name", func(line) string { return r.site.Cluster }),
		text("Account Accounts", "", accountWidth, "the account", func(l line) string { return l.account }),
		text("Login", "", 9, "the user", func(l line) string { return l.user }),
		text("Proper ProperName", "Proper Name", 15, "the user's full name on this machine", properName),
		text("TRESName", "TRES Name", 14, "the resource", func(l line) string { return l.resource }),
		number("Used", "", "what jobs held", used), number("Allocated", "", "what jobs held", used),
		number("Idle", "", "the rest", func(l line, capacity int64) int64 { return capacity - l.amount() }),
		number("Reported", "", "all that there was", func(_ line, capacity int64) int64 { return capacity }),
		number("Down", "", unrecorded, none), number("PlannedDown", "PLND Down", unrecorded, none),
		number("Planned Reserved", "", unrecorded, none), number("Energy", "", unrecorded, none),
	}
}

func properName(l line) string {
	if u, err := user.Lookup(l.user); err == nil {
		return u.Name
	}
	return ""
}

func (r *reporter) jobSizes() error {
	fields, resource := r.fields(nil)[:2], r.measured()[0]
	fields[1].Width = 9
	sum := func(account string, least, beyond int64) (jobs, used int64) {
		for _, row := range r.rows {
			if (account == "" || row.Account == account) && least <= row.CPUs && row.CPUs < beyond {
				jobs, used = jobs+row.Jobs, used+row.Used.Of(resource)
			}
		}
		return jobs, used
	}
	_, total := sum("", 0, math.MaxInt64)
	bounds := slices.Concat([]int64{0}, r.sizes, []int64{math.MaxInt64})
	for i, least := range bounds[:len(bounds)-1] {
		head := fmt.Sprintf("%d-%d CPUs", least, bounds[i+1]-1)
		if i == len(r.sizes) {
			head = fmt.Sprintf(">= %d CPUs", least)
		}
		fields = append(fields, table.New(fmt.Sprint("size", i), head, "", func(l line) string {
			jobs, used := sum(l.account, least, bounds[i+1])
			return cmp.Or(only(r.counted, fmt.Sprint(jobs)), r.quantity(used, total))
		}).Wide(13))
	}
	fields = append(fields, table.New("part", "% of cluster", "", func(l line) string { return fmt.Sprintf("%.2f%%", 100*ratio(l.amount(), total)) }).Wide(12))
	var names []string
	for _, f := range fields {
		names = append(names, f.Names[0])
	}
	if r.format != "" {
		names = append([]string{r.format}, names[2:]...)
	}
	r.printTitle("Job Sizes", true, cmp.Or(only(r.counted, "Units are in number of jobs ran"), "Time reported in "+r.unitName()))
	return printReport(r.c, fields, strings.Join(names, ","), r.sums(func(row api.ReportRow) [][2]string { return [][2]string{{row.Account}} }), r.style)
}
