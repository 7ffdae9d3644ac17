// Package accounts answers the questions that workflow tools put to sacctmgr and sshare before they submit.
//
// A site defines no accounts, and accepts any. So a user is shown in the default
// one, and in each that their recent jobs were charged to.
package accounts

import (
	"cmp"
	"slices"
	"time"

	"sitebox/cli/console"
	"sitebox/cli/table"
	"sitebox/internal/api"
)

// recent is how far back a job makes its user a member of its account.
const recent = 30 * 24 * time.Hour

// association is a user in an account.
type association struct {
	cluster, account, user string
	// used is the CPU time that their recent jobs held.
	used time.Duration
}

// associations lists those of some users, or of everyone who has recent jobs, by account and user.
func associations(c *console.Console, users []string) ([]association, error) {
	since := api.At(time.Now().Add(-recent))
	list, err := console.Call(c, api.History, api.HistoryQuery{Filter: api.Filter{Users: users}, From: since, Duplicates: true})
	if err != nil {
		return nil, err
	}
	used := map[association]time.Duration{}
	add := func(account, user string, more time.Duration) {
		used[association{cluster: list.Cluster, account: account, user: user}] += more
	}
	for _, user := range users {
		add(api.DefaultAccount, user, 0)
	}
	for _, j := range list.Jobs {
		add(api.DefaultAccount, j.User.Name, 0)
		var cpus time.Duration
		for _, share := range j.Shares {
			cpus += time.Duration(share.CPUs.Len())
		}
		add(j.Spec.Account, j.User.Name, cpus*j.Elapsed(list.Now))
	}
	var all []association
	for a, total := range used {
		a.used = total
		all = append(all, a)
	}
	slices.SortFunc(all, func(a, b association) int {
		return cmp.Or(cmp.Compare(a.account, b.account), cmp.Compare(a.user, b.user))
	})
	return all, nil
}

// sharedFields are those of both commands.
func sharedFields(accountWidth int) table.Fields[association] {
	return table.Fields[association]{
		table.New("Account", "", "the account", func(a association) string { return a.account }).Wide(accountWidth),
		table.New("Cluster", "", "the cluster's name", func(a association) string { return a.cluster }).Wide(10),
		table.New("User", "", "the user", func(a association) string { return a.user }).Wide(10),
		table.Fixed[association]("Partition", "", "").Wide(10),
	}
}

// within reports whether a value is among those wanted. An empty list wants all.
func within(wanted []string, value string) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}
