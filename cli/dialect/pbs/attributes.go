package pbs

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sitebox/cli/dialect/jobid"
	"sitebox/cli/dialect/request"
	"sitebox/cli/jobopt"
	"sitebox/internal/getopt"
)

func (q *Qsub) attributes() request.Resources {
	return request.Resources{
		getopt.New("depend=KIND:ID[:ID...],...", "wait for jobs or arrays: after, afterok, afternotok or afterany; "+
			"a job that can never start is deleted", q.setDepend),
		getopt.New("block=true", "return when the job has ended, with its exit status", getopt.Parsed(&q.Wait, jobopt.ParseYes)),
		getopt.New("max_run_subjobs=N", "run N of an array's tasks at a time", getopt.Int(&q.throttle, 1)),
		getopt.New("umask=MASK", "the job's umask, in place of the caller's", func(text string) error {
			mask, err := strconv.ParseUint(text, 8, 9)
			if err != nil {
				return fmt.Errorf("%.40q is not an octal mask such as 027", text)
			}
			q.umask = new(uint32(mask))
			return nil
		}),
		q.Ignore("group_list=GROUP", "a job has the group that qsub has; use sg"),
		getopt.Refuse("stagein stageout=FILES", "copy files in the script, with sbcast or scp"),
	}
}

// setAttributes reads -W. A comma starts another attribute only if a = follows, since values are lists too.
func (q *Qsub) setAttributes(list string) error {
	var terms []string
	for _, part := range getopt.Split(list) {
		if strings.Contains(part, "=") || len(terms) == 0 {
			terms = append(terms, part)
		} else {
			terms[len(terms)-1] += "," + part
		}
	}
	table := q.attributes()
	for _, term := range terms {
		if known, err := table.Set(term); !known {
			return table.Unknown("attribute", term)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (q *Qsub) setDepend(list string) error {
	site, err := q.Site()
	if err != nil {
		return err
	}
	for condition := range strings.SplitSeq(list, ",") {
		word, ids, _ := strings.Cut(condition, ":")
		kind := strings.TrimSuffix(strings.TrimSuffix(word, "array"), "start")
		if !slices.Contains([]string{"after", "afterok", "afternotok", "afterany"}, kind) {
			return fmt.Errorf("%.40q is not after, afterok, afternotok or afterany", word)
		}
		for id := range strings.SplitSeq(ids, ":") {
			ref, err := jobid.Parse(id, site.Settings.Cluster)
			if err != nil {
				return err
			}
			q.conditions = append(q.conditions, kind+":"+ref.String())
		}
	}
	q.Dependency, q.Spec.KillOnInvalidDep = strings.Join(q.conditions, ","), true
	return nil
}
