package people

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"sitebox/internal/api"
	"sitebox/node/home"
)

// machines has each node's accounts.
type machines map[string]map[string]uint32

func (m machines) survey(list []api.Person) (map[string][]Finding, error) {
	findings := map[string][]Finding{}
	for node, accounts := range m {
		for _, p := range list {
			var f Finding
			f.UID, f.Has = accounts[p.Name]
			for name, uid := range accounts {
				if !f.Has && uid == p.UID {
					f.Taken = "uid belongs to " + name
				}
			}
			findings[node] = append(findings[node], f)
		}
	}
	return findings, nil
}

func TestNumbersAreFreeEverywhereAndGivenOnce(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		lab, taken := machines{"a": {}, "b": {}}, map[uint32]bool{firstUID + 1: true}
		for i := range random.IntN(200) {
			uid := firstUID + random.Uint32N(150)
			lab[string("ab"[i%2])][fmt.Sprint("old", i)], taken[uid] = uid, true
		}
		var e api.Enrolment
		for i := range 1 + random.IntN(30) {
			e.People = append(e.People, api.Person{Name: fmt.Sprint("new", i)})
		}
		list, err := Plan(api.People{List: []api.Person{{Name: "known", UID: firstUID + 1}}}, e, lab.survey)
		if err != nil || len(list) != len(e.People) {
			t.Fatalf("seed %d: %v, %v", seed, list, err)
		}
		for _, p := range list {
			if taken[p.UID] || p.UID < firstUID {
				t.Fatalf("seed %d: %+v", seed, p)
			}
			taken[p.UID] = true
		}
	}
}

func TestARangeThatIsFullEndsInAnError(t *testing.T) {
	full := func([]api.Person) (map[string][]Finding, error) {
		return map[string][]Finding{"a": {{Taken: "taken"}}}, nil
	}
	if _, err := Plan(api.People{}, api.Enrolment{People: []api.Person{{Name: "ann"}}}, full); err == nil || !strings.Contains(err.Error(), "no uid") {
		t.Errorf("got %v", err)
	}
}

func TestAnExistingAccountKeepsItsNumberIfThatIsFree(t *testing.T) {
	lab := machines{"a": {"ann": 1000, "ben": 1001}, "b": {"other": 1001}}
	list, err := Plan(api.People{}, api.Enrolment{People: []api.Person{{Name: "ann", Existing: true}, {Name: "ben", Existing: true}, {Name: "new", Existing: true}}}, lab.survey)
	if err != nil || list[0].UID != 1000 || list[1].UID < firstUID || !list[0].Existing || !list[1].Existing || list[2].Existing {
		t.Errorf("%+v, %v", list, err)
	}
}

func TestANodeInAChosenDirectoryLeavesTheMachinesAccountsAlone(t *testing.T) {
	if mounts, _ := os.ReadFile("/proc/self/mounts"); os.Geteuid() != 0 || strings.Contains(string(mounts), " /etc ") {
		t.Skip("it needs root, and the machine's own /etc")
	}
	if err := Refusal("/srv/trial", home.Local{}); err == nil || !strings.Contains(err.Error(), "make_accounts") {
		t.Errorf("got %v", err)
	}
	if err := Refusal("/srv/trial", home.Local{MakeAccounts: true}); err != nil {
		t.Error(err)
	}
}
