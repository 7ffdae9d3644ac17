package book

import (
	"strings"
	"testing"
)

func TestReasonsAreSlurms(t *testing.T) {
	for limit, want := range map[string]string{
		"GrpTRES cpu": "AssocGrpCpuLimit QOSGrpCpuLimit", "GrpTRES mem": "AssocGrpMemLimit QOSGrpMemLimit",
		"GrpTRES gres/gpu:a100": "AssocGrpGRES QOSGrpGRES", "GrpTRES license/matlab": "AssocGrpLicense QOSGrpLicense",
		"GrpTRESMins cpu": "AssocGrpCPUMinutesLimit QOSGrpCPUMinutesLimit", "GrpTRESMins mem": "AssocGrpMemMinutes QOSGrpMemoryMinutes",
		"GrpTRESRunMins cpu": "AssocGrpCPURunMinutesLimit QOSGrpCPURunMinutesLimit", "MaxTRESPerNode cpu": "AssocMaxCpuPerNode QOSMaxCpuPerNode",
		"MaxTRESPerJob node": "AssocMaxNodePerJobLimit QOSMaxNodePerJobLimit", "MaxTRESPerJob mem": "AssocMaxMemPerJob QOSMaxMemoryPerJob",
		"MaxTRESMinsPerJob cpu": "AssocMaxCpuMinutesPerJobLimit QOSMaxCpuMinutesPerJobLimit", "GrpWall": "AssocGrpWallLimit QOSGrpWallLimit",
		"MaxJobsPerUser": "AssocMaxJobsLimit QOSMaxJobsPerUserLimit", "MaxSubmitJobsPerUser": "AssocMaxSubmitJobLimit QOSMaxSubmitJobPerUserLimit",
		"MaxTRESPerUser cpu": "QOSMaxCpuPerUserLimit", "MaxTRESPerUser gres/gpu": "QOSMaxGRESPerUser", "MaxTRESPerAccount mem": "MaxMemoryPerAccount",
		"MinTRESPerJob cpu": "QOSMinCpuNotSatisfied", "MinTRESPerJob gres/gpu": "QOSMinGRES", "MaxJobsPerAccount": "MaxJobsPerAccount",
	} {
		name, of, _ := strings.Cut(limit, " ")
		l := Limit{Name: name, Of: of}
		got := l.Reason(true)
		if !l.Kind().OnlyQOS {
			got = l.Reason(false) + " " + got
		}
		if got != want {
			t.Errorf("%s gives %s; want %s", limit, got, want)
		}
	}
}

func TestAnUnsoundBookIsRefused(t *testing.T) {
	limit := func(name, of string) func(*Book) {
		return func(b *Book) { b.Accounts[0].Limits = Limits{{Name: name, Of: of}} }
	}
	for want, spoil := range map[string]func(*Book){
		"beneath itself": func(b *Book) {
			b.Accounts.Put(Account{Name: "a", Parent: "b"})
			b.Accounts.Put(Account{Name: "b", Parent: "a"})
		},
		"is not an account": func(b *Book) { b.Accounts.Put(Account{Name: "a"}) },
		"in a circle": func(b *Book) {
			b.QOS.Put(QOS{Name: "a", Preempt: []string{Normal}})
			b.QOS.Get(Normal).Preempt = []string{"a"}
		},
		"cannot be deleted":  func(b *Book) { b.QOS = nil },
		"out of order":       func(b *Book) { b.Users = List[User]{{Name: "b"}, {Name: "a"}} },
		"cannot be the name": func(b *Book) { b.Accounts.Put(Account{Name: "a\nb", Parent: Root}) },
		"there is no QOS":    func(b *Book) { b.Accounts[0].QOS = []string{"gone"} },
		"not among those":    func(b *Book) { b.Accounts[0].DefaultQOS = "gone" },
		"is not cpu, mem":    limit("GrpTRES", "gres/gpu:"),
		"can be set here":    limit("MaxTRESPerUser", CPUs),
		"use is kept for":    limit("GrpTRESMins", "license/matlab"),
	} {
		b := Book{}.InForce()
		if spoil(&b); b.Check() == nil || !strings.Contains(b.Check().Error(), want) {
			t.Errorf("got %v; want %q", b.Check(), want)
		}
	}
}
