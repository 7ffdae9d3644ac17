package accounts

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sitebox/cli/table"
	"sitebox/internal/book"
	"sitebox/internal/units"
)

// listing is one run of sacctmgr show.
type listing struct {
	*sentence
	*site
}

// row is a line of any listing. What its entity lacks is zero.
type row struct {
	association
	qos book.QOS
	// resource is a TRES, and id its number.
	resource string
	id       int
}

func (m *manager) show(s *sentence) error {
	site, err := readSite(m.c)
	if err != nil {
		return err
	}
	if m.withAccounts {
		s.flags = append(s.flags, "withassociations")
	}
	l := &listing{s, site}
	rows, usual, err := l.rows()
	if err != nil {
		return err
	}
	if l.has("withcoordinators") {
		usual += ",Coordinators"
	}
	if !l.wants(keyCluster, l.Cluster) {
		rows = nil
	}
	return printReport(m.c, l.fields(), cmp.Or(l.format, usual), rows, m.style)
}

func (l *listing) rows() (rows []row, format string, err error) {
	const ofMember = "MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,MaxWall,MaxCPUMins,QOS,DefaultQOS"
	detailed := l.has("withassociations")
	switch l.entity {
	case ofAssociation:
		return l.associations(), "Cluster,Account,User,Partition,Share,Priority,GrpJobs,GrpTRES,GrpSubmit,GrpWall,GrpTRESMins," +
			"MaxJobs,MaxTRES,MaxTRESPerNode,MaxSubmit,MaxWall,MaxTRESMins,QOS,DefaultQOS,GrpTRESRunMins", nil
	case ofUser:
		return l.userRows(detailed), "User,DefaultAccount,AdminLevel" + only(detailed, ",Cluster,Account,Partition,Share,Priority,"+ofMember), nil
	case ofAccount:
		return l.accountRows(detailed), "Account,Description,Organization" +
			only(detailed, ",Cluster,ParentName,User,Share,Priority,GrpJobs,GrpNodes,GrpCPUs,GrpMem,GrpSubmit,GrpWall,GrpCPUMins,"+ofMember), nil
	case ofQOS:
		return l.qosRows(), "Name,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags,UsageThres,UsageFactor,GrpTRES,GrpTRESMins,GrpTRESRunMins," +
			"GrpJobs,GrpSubmit,GrpWall,MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall,MaxTRESPU,MaxJobsPU,MaxSubmitPU,MaxTRESPA,MaxJobsPA,MaxSubmitPA,MinTRES", nil
	case ofCluster:
		if l.wants(keyName, l.Cluster) {
			rows = []row{{association: l.tree()[0]}}
		}
		return rows, "Cluster,ControlHost,ControlPort,RPC,Share,GrpJobs,GrpTRES,GrpSubmit,MaxJobs,MaxTRES,MaxSubmit,MaxWall,QOS,DefaultQOS", nil
	case ofTRES:
		return []row{{resource: book.CPUs, id: 1}, {resource: book.Memory, id: 2}, {resource: book.Nodes, id: 4}, {resource: book.Billing, id: 5},
			{resource: book.GPUs, id: 1001}}, "Type,Name%15,ID", nil
	}
	return nil, "", errors.New("coordinators are listed by `sacctmgr show account withcoord`")
}

func only(wanted bool, text string) string {
	if wanted {
		return text
	}
	return ""
}

func (l *listing) associations() (rows []row) {
	accounts := lower(slices.Concat(l.where[keyAccount], l.where[keyName]))
	for _, a := range l.tree(l.where[keyUser]...) {
		inAccount := withinFold(accounts, a.account) || l.has("withsubaccounts") && l.Book.Within(a.account, accounts...)
		granted := slices.ContainsFunc(a.terms.QOS, func(qos string) bool { return l.wants(keyQOS, qos) })
		if l.has("woplimits") {
			a.terms = l.ownTerms(a)
		}
		if inAccount && granted && l.wants(keyUser, a.user) && l.wants(keyParent, l.parent(a)) {
			rows = append(rows, row{association: a})
		}
	}
	return rows
}

func (l *listing) ownTerms(a association) book.Terms {
	if a.user == "" {
		return l.account(a).Terms
	}
	m, _ := l.Book.Member(a.user, a.account)
	return m.Terms
}

func (l *listing) userRows(detailed bool) (rows []row) {
	byUser := map[string][]association{}
	for _, a := range l.tree(l.where[keyName]...) {
		if l.wants(keyAccount, a.account) {
			byUser[a.user] = append(byUser[a.user], a)
		}
	}
	for _, name := range l.users(l.where[keyName]...) {
		own := byUser[name]
		if name == "" || !l.picksUser(l.site, name) || own == nil && l.where[keyAccount] != nil {
			continue
		}
		if slices.SortFunc(own, byAccount); !detailed || own == nil {
			own = []association{{user: name}}
		}
		for _, a := range own {
			rows = append(rows, row{association: a})
		}
	}
	return rows
}

func (l *listing) accountRows(detailed bool) (rows []row) {
	all := l.tree(l.where[keyUser]...)
	slices.SortStableFunc(all, byAccount)
	for _, a := range all {
		if account := l.Book.Accounts.Get(a.account); account == nil || !l.picksAccount(*account) || !l.wants(keyUser, a.user) {
			continue
		}
		if detailed || a.user == "" || l.where[keyUser] != nil {
			rows = append(rows, row{association: a})
		}
	}
	return rows
}

// qosRows has normal first, as the oldest.
func (l *listing) qosRows() (rows []row) {
	for _, q := range l.Book.QOS {
		r := row{association: association{terms: book.Terms{Limits: q.Limits}}, qos: q}
		if l.picksQOS(q) && q.Name == book.Normal {
			rows = slices.Insert(rows, 0, r)
		} else if l.picksQOS(q) {
			rows = append(rows, r)
		}
	}
	return rows
}

func (s *site) account(a association) *book.Account {
	return cmp.Or(s.Book.Accounts.Get(a.account), &book.Account{})
}

func (s *site) parent(a association) string { return only(a.user == "", s.account(a).Parent) }

func (s *site) level(user string) string {
	return cmp.Or(string(s.Book.User(user).Level), only(user == "root", string(book.Administrator)), "None")
}

// coordinated names a user's accounts, or an account's coordinators.
func (l *listing) coordinated(r row) string {
	var names []string
	for _, a := range l.Book.Accounts {
		if l.entity == ofUser && l.Book.Coordinates(r.user, a.Name) {
			names = append(names, a.Name)
		} else if l.entity != ofUser && l.Book.Within(r.account, a.Name) {
			names = append(names, a.Coordinators...)
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ",")
}

func rawShares(t book.Terms) string {
	if t.RawShares() == book.ParentShares {
		return "parent"
	}
	return strconv.Itoa(t.RawShares())
}

func (l *listing) fields() table.Fields[row] {
	field := func(spec, head string, width int, help string, text func(row) string) table.Field[row] {
		return table.New(spec, head, help, text).Wide(width)
	}
	account := field("Account Acct", "", 10, "the account", func(r row) string { return r.account })
	if l.sentence != nil && l.has("tree") {
		account = field("Account Acct", "", -20, "the account", func(r row) string { return indented(r.depth, r.account) })
	}
	fields := table.Fields[row]{
		account,
		field("User", "", 10, "the user", func(r row) string { return r.user }),
		field("Cluster", "", 10, "the cluster's name", func(row) string { return l.Cluster }),
		field("Name", "", 10, "the name of a QOS, or of whatever is listed", l.name),
		field("ParentName", "", 10, "the account that an account lies in", func(r row) string { return l.parent(r.association) }),
		field("Description Descr", "Descr", 20, "free text", func(r row) string { return cmp.Or(r.qos.Description, l.account(r.association).Description) }),
		field("Organization Org", "Org", 20, "free text", func(r row) string { return l.account(r.association).Organization }),
		field("DefaultAccount DefAcct", "Def Acct", 10, "the user's default account", func(r row) string { return only(r.user != "", l.Book.DefaultAccount(r.user, l.AccountRequired)) }),
		field("AdminLevel", "Admin", 9, "None, Operator or Administrator", func(r row) string { return only(r.user != "", l.level(r.user)) }),
		field("Coordinators", "Coord Accounts", 20, "an account's coordinators, or the accounts that a user coordinates", l.coordinated),
		field("Share FairShare Shares", "Share", 9, "the weight in fair share", func(r row) string { return only(r.account != "", rawShares(r.terms)) }),
		field("QOS QOSLevel", "", 20, "the QOS that may be used", func(r row) string { return cmp.Or(r.qos.Name, strings.Join(r.terms.QOS, ",")) }),
		field("DefaultQOS DefQOS", "Def QOS", 9, "the QOS of jobs that name none", func(r row) string { return r.terms.DefaultQOS }),
		field("Type", "", 8, "the kind of a TRES", func(r row) string { return strings.TrimSuffix(r.resource, "/gpu") }),
		field("ID", "", 6, "the number of a TRES", func(r row) string { return only(r.id != 0, strconv.Itoa(r.id)) }),
	}
	for _, absent := range []struct {
		name  string
		width int
	}{{"Partition", 10}, {"UsageThres", 10}, {"ControlHost", 15}, {"ControlPort", 12}, {"RPC", 5}, {"DefaultWCKey", 10}} {
		fields = append(fields, table.Fixed[row](absent.name, "", "").Wide(absent.width))
	}
	for _, w := range limitWords() {
		fields = append(fields, field(w.names, "", w.width, "as it is set", func(r row) string { return w.show(r.terms.Limits) }))
	}
	return append(fields, qosFields()...)
}

func (l *listing) name(r row) string {
	switch l.entity {
	case ofUser:
		return r.user
	case ofCluster:
		return l.Cluster
	case ofTRES:
		return only(r.resource == book.GPUs, "gpu")
	}
	return cmp.Or(r.qos.Name, r.account)
}

func qosFields() table.Fields[row] {
	field := func(spec string, width int, text func(*book.QOS) string) table.Field[row] {
		return table.New(spec, "", "as it is set", func(r row) string { return only(r.qos.Name != "", text(&r.qos)) }).Wide(width)
	}
	return table.Fields[row]{
		field("Priority", 10, func(q *book.QOS) string { return strconv.Itoa(q.Priority) }),
		field("GraceTime", 10, func(q *book.QOS) string { return units.FormatClock(q.GraceTime) }),
		field("Preempt", 10, func(q *book.QOS) string { return strings.Join(q.Preempt, ",") }),
		field("PreemptExemptTime", 19, func(q *book.QOS) string { return only(q.ExemptTime != 0, units.FormatClock(q.ExemptTime)) }),
		field("PreemptMode", 11, func(q *book.QOS) string { return cmp.Or(string(q.PreemptMode), "cluster") }),
		field("Flags", 40, func(q *book.QOS) string { return strings.ReplaceAll(strings.Trim(fmt.Sprint(q.Flags), "[]"), " ", ",") }),
		field("UsageFactor", 11, func(q *book.QOS) string { return fmt.Sprintf("%f", float64(q.Thousandths())/1000) }),
	}
}
