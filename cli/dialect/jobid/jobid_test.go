package jobid

import "testing"

func TestParse(t *testing.T) {
	const refused = "0"
	for text, want := range map[string]string{
		"7": "7", "7.lab.example.org": "7", "7@lab": "7", "7[]": "7", "7.42": "7", "7[3].42": "7_3",
		"7.3": "7_3", "7.1-5:2": "7_[1,3,5]", "7[1-2].lab": "7_[1-2]", "7_3": "7_3", "7_[1-2]": "7_[1-2]",
		"": refused, "job": refused, "7[": refused, "7.3x": refused, "7[3].4": refused, "-7": refused,
	} {
		if ref, err := Parse(text, "42"); ref.String() != want || (err != nil) != (want == refused) {
			t.Errorf("%q: got %v and %v, want %s", text, ref, err, want)
		}
	}
}
