package modulefile

import "testing"

func TestCanonicalOrdersVersions(t *testing.T) {
	rising := []string{"beta", "2.4dev1", "2.4a1", "2.4-rc1", "2.4rc2", "2.4", "2.4-1", "2.4.0.1", "2.4.1", "2.10", "10"}
	for i, version := range rising[1:] {
		if Canonical(rising[i]) >= Canonical(version) {
			t.Errorf("%s is not below %s", rising[i], version)
		}
	}
	if Canonical("2.4.0") != Canonical("2.4") {
		t.Error("2.4.0 is not 2.4")
	}
}
