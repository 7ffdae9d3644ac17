package clock

import (
	"testing"
	"time"

	"sitebox/internal/api"
)

// sunday is 2030-03-17T17:46:40 UTC.
const sunday api.Time = 1_900_000_000_000

func at(t *testing.T, tz, layout string) *Clock {
	c, err := New(tz, layout)
	if err != nil {
		t.Fatal(err)
	}
	c.Now = sunday.Std().In(c.Now.Location())
	return c
}

func TestParse(t *testing.T) {
	c := at(t, "UTC", "")
	for text, want := range map[string][2]string{ // as the next, and as the past if that differs
		"now": {"2030-03-17T17:46:40"}, "now+3": {"2030-03-17T17:46:43"}, "NOW-2days": {"2030-03-15T17:46:40"},
		"now + 1 h": {"2030-03-17T18:46:40"}, "tomorrow+90min": {"2030-03-18T01:30:00"}, "today": {"2030-03-17T00:00:00"},
		"18:00": {"2030-03-17T18:00:00"}, "11:30:05 PM": {"2030-03-17T23:30:05"}, "noon tomorrow": {"2030-03-18T12:00:00"},
		"teatime":     {"2030-03-18T16:00:00", "2030-03-17T16:00:00"},
		"12am":        {"2030-03-18T00:00:00", "2030-03-17T00:00:00"},
		"midnight":    {"2030-03-18T00:00:00", "2030-03-17T00:00:00"},
		"0130":        {"2031-01-30T00:00:00", "2030-01-30T00:00:00"},
		"12/31-10:00": {"2030-12-31T10:00:00", "2029-12-31T10:00:00"},
		"01.30.27":    {"2027-01-30T00:00:00"}, "013027": {"2027-01-30T00:00:00"}, "2037-03-04T05:06:07": {"2037-03-04T05:06:07"},
		"2037-03-04 05:06": {"2037-03-04T05:06:00"}, "2037-03-04T05": {"2037-03-04T05:00:00"}, "uts1900000001": {"2030-03-17T17:46:41"},
	} {
		next, nextErr := c.ParseNext(text)
		past, pastErr := c.ParsePast(text)
		if want[1] == "" {
			want[1] = want[0]
		}
		if got := [2]string{c.Format(next, ""), c.Format(past, "")}; got != want {
			t.Errorf("%s is %q, %v, %v; want %q", text, got, nextErr, pastErr, want)
		}
	}
	for _, text := range []string{"", "whenever", "25:00", "13pm", "2030-02-30", "02/29", "now+1year", "now+999999999weeks", "31/12/30", "5"} {
		if got, err := c.ParseNext(text); err == nil {
			t.Errorf("%q is %s, want an error", text, c.Format(got, ""))
		}
	}
}

func TestZones(t *testing.T) {
	for tz, want := range map[string]string{
		"EST5": "12:46 EST", "EST5EDT,M3.2.0,M11.1.0": "13:46 EDT", "<+0530>-5:30": "23:16 +0530", ":UTC": "17:46 UTC", "nonsense/": "17:46 UTC",
	} {
		if got := at(t, tz, "%R %Z").Format(sunday, ""); got != want {
			t.Errorf("TZ=%s gives %s, want %s", tz, got, want)
		}
	}
}

func TestLayouts(t *testing.T) {
	for layout, want := range map[string]string{
		"%s": "1900000000", "%d %b %Y %H:%M": "17 Mar 2030 17:46", "%a %T|%-m|%_m|%l%P|%^B": "Sun 17:46:40|3| 3| 5pm|MARCH",
		"%j %U %V %W %u %w": "076 11 11 10 7 0", "%F 100%% %Q %": "2030-03-17 100% %Q %",
	} {
		if got := at(t, "UTC", layout).Format(sunday, ""); got != want {
			t.Errorf("%s gives %q, want %q", layout, got, want)
		}
	}
	for days, want := range map[time.Duration]string{0: "17:46:40", -1: "Ystday 17:46", 1: "Tomorr 17:46", 3: "Wed 17:46", -9: "8 Mar 17:46", 400: "21 Apr 2031"} {
		if got := at(t, "UTC", "relative").Format(sunday.Add(days*24*time.Hour), ""); got != want {
			t.Errorf("%d days ahead is %q, want %q", days, got, want)
		}
	}
	if c, err := New("UTC", "pretty"); err == nil || c.Format(sunday, "") != "2030-03-17T17:46:40" {
		t.Errorf("an unknown layout gave %v", err)
	}
}
