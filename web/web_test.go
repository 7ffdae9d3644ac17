package web_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
	"sitebox/web/webtest"
)

var open = settings.Web{Access: settings.ToAll}

type reply struct {
	*http.Response
	text string
}

// get takes headers as names and values in turn.
func get(t testing.TB, address string, headers ...string) reply {
	t.Helper()
	return fetch(t, http.DefaultClient, http.MethodGet, address, headers...)
}

func fetch(t testing.TB, client *http.Client, method, address string, headers ...string) reply {
	t.Helper()
	request, err := http.NewRequest(method, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply{response, string(body)}
}

func (r reply) expect(t *testing.T, status int, says ...string) {
	t.Helper()
	if r.StatusCode != status {
		t.Errorf("%s: status %d, want %d: %.300s", r.Request.URL, r.StatusCode, status, r.text)
	}
	for _, want := range says {
		if !strings.Contains(r.text, want) {
			t.Errorf("%s does not say %q", r.Request.URL, want)
		}
	}
}

func paths() []string {
	return []string{"", "job/4071", "metrics", "api/v1/cluster", "api/v1/jobs", "api/v1/jobs/4071", "api/v1/day"}
}

func TestEveryPathNeedsTheLinkAndOnlyReads(t *testing.T) {
	_, address := webtest.Serve(t, webtest.Busy().Source(), settings.Web{})
	cookie := get(t, address+"?key="+webtest.Secret).Cookies()[0]
	for _, path := range paths() {
		for _, refused := range []reply{
			get(t, address+path), get(t, address+path+"?key="), get(t, address+path+"?key="+webtest.Secret[1:]),
			get(t, address+path, "Authorization", "Bearer x"), get(t, address+path, "Cookie", cookie.Name+"=x"),
		} {
			if refused.expect(t, http.StatusUnauthorized, "sitebox web"); strings.Contains(refused.text, "vision-lab") {
				t.Errorf("a stranger to /%s is told the cluster's name", path)
			}
		}
		for _, admitted := range []reply{
			get(t, address+path+"?key="+webtest.Secret), get(t, address+path, "Authorization", "Bearer "+webtest.Secret),
			get(t, address+path, "Cookie", cookie.Name+"="+cookie.Value),
		} {
			admitted.expect(t, http.StatusOK)
			if strings.Contains(admitted.text, webtest.Secret) || strings.Contains(admitted.text, "secret script") {
				t.Errorf("/%s shows a secret", path)
			}
			if h := admitted.Header; h.Get("Referrer-Policy") != "no-referrer" || !strings.HasPrefix(h.Get("Content-Security-Policy"), "default-src 'none'") {
				t.Errorf("/%s has the headers %v", path, h)
			}
		}
		fetch(t, http.DefaultClient, http.MethodPost, address+path+"?key="+webtest.Secret).expect(t, http.StatusMethodNotAllowed)
	}
}

func TestAnOpenPageAnswersOnlyToItsOwnNames(t *testing.T) {
	_, address := webtest.Serve(t, webtest.Busy().Source(), settings.Web{Access: settings.ToAll, Names: []string{"gpus.example"}})
	for _, host := range []string{"localhost:8000", "[::1]:80", "ASH", "ash.local.:7880", "gpus.example"} {
		get(t, address, "Host", host).expect(t, http.StatusOK)
	}
	for _, host := range []string{"other.example", "ash.other.example", "localhost.other.example", "127.0.0.1.other.example"} {
		get(t, address+"api/v1/cluster", "Host", host).expect(t, http.StatusMisdirectedRequest, "web.names")
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const hostile = "<img src=x>\"'`<b>`\\\n\xff"
	lab := webtest.Busy()
	lab.Run(webtest.Work{ID: 7, User: hostile, Name: hostile, Node: "fir", CPUs: 1})
	lab.Wait(webtest.Work{ID: 8, User: "user1", Name: hostile}, hostile, 0)
	lab.Status("fir").Reason, lab.Checkups["fir"].Readings.Fault = hostile, hostile
	_, address := webtest.Serve(t, lab.Source(), open)
	for _, path := range []string{"", "job/7", "job/8", "?q=%22%3E%3Cimg+src%3Dx%3E&user=%22%3E%3Cimg+src%3Dx%3E"} {
		page := get(t, address+path)
		if page.expect(t, http.StatusOK, "&lt;img src=x&gt;"); strings.Contains(page.text, "<img src=x") {
			t.Errorf("/%s has a user's tag", path)
		}
	}
	get(t, address+"metrics").expect(t, http.StatusOK, `sitebox_user_cpus{user="<img src=x>\"'`+"`<b>`"+`\\\n`+"\uFFFD"+`"} 1`)
}

func TestWhatEachSampleShows(t *testing.T) {
	for _, c := range []struct {
		lab        *webtest.Lab
		path       string
		says, omit string
	}{
		{webtest.Empty(), "", "4 × h100, 64 CPUs, 512 GB|No jobs yet|No job has run", `id="banner"`},
		{webtest.Empty(), "api/v1/jobs", `"waiting":{"total":0,|"ended":{"more"`, "null"},
		{webtest.Busy(), "", "idle 47m|outside the scheduler|state shared|MIG 3|It waits for job 4112|in 3h|out of memory|1,590", `id="banner"`},
		{webtest.Busy(), "?node=elm", "GPU 1</span> rtx4090|Show every node", `id="node-ash"`},
		{webtest.Busy(), "job/4116", "It kept 2.9 of its 32 CPUs busy|CPUs busy", "GPUs busy"},
		{webtest.Broken(), "", "cedar does not answer|One more failure|GPU 2 of birch|41s ahead|new power supply|for up to 3h", "Show more"},
		{webtest.Leaderless(), "", `There is no scheduler|id="node-birch"|href="/job/4071"|98%`, "Yes, with"},
		{webtest.Leaderless(), "metrics", "sitebox_scheduler_up 0|" + `sitebox_node_up{node="birch"} 0`, "sitebox_jobs"},
		{webtest.Large(), "", `id="node-g200"|Show every row|/?state=running`, "GPU 7"},
		{webtest.Large(), "?nodes=all&state=running&page=2", "GPU 7|Previous page", "Next page"},
	} {
		_, address := webtest.Serve(t, c.lab.Source(), open)
		page := get(t, address+c.path)
		if page.expect(t, http.StatusOK, strings.Split(c.says, "|")...); strings.Contains(page.text, c.omit) {
			t.Errorf("/%s, which says %s, should not say %s", c.path, c.says, c.omit)
		}
	}
}

func TestBadAddressesAreExplained(t *testing.T) {
	_, address := webtest.Serve(t, webtest.Busy().Source(), open)
	for _, query := range []string{"state=late", "page=0", "page=101", "page=x", "q=" + strings.Repeat("x", 300)} {
		get(t, address+"api/v1/jobs?"+query).expect(t, http.StatusBadRequest, `{"error":`, strings.Split(query, "=")[0])
	}
	for _, path := range []string{"job/1", "job/x", "job/99999999999999999999", "nowhere", "assets/none.js", "assets/..%2ftemplates%2fhome.html"} {
		get(t, address+path).expect(t, http.StatusNotFound)
	}
	_, address = webtest.Serve(t, webtest.Leaderless().Source(), open)
	get(t, address+"api/v1/jobs").expect(t, http.StatusServiceUnavailable, "cannot be reached") // never an empty queue
}

func TestViewersShareOneGathering(t *testing.T) {
	const viewers = 20
	lab := webtest.Busy()
	var gatherings atomic.Int32
	source := lab.Source()
	source.Overview = func(context.Context) *api.Overview {
		gatherings.Add(1)
		return &lab.Overview
	}
	_, address := webtest.Serve(t, source, open)
	if gatherings.Load() != 0 {
		t.Error("the cluster was asked before anyone looked")
	}
	var viewing sync.WaitGroup
	for range viewers {
		viewing.Go(func() { get(t, address+"api/v1/cluster") })
	}
	if viewing.Wait(); gatherings.Load() > viewers/2 {
		t.Errorf("%d viewers made %d gatherings", viewers, gatherings.Load())
	}
}

// slowDay is a scheduler that does not finish reading its history.
type slowDay struct{ wire.Caller }

func (s slowDay) Call(ctx context.Context, req wire.Request) (wire.Raw, error) {
	if req.Method == string(api.ReadDay) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return s.Caller.Call(ctx, req)
}

func TestALongHistoryLeavesTheRestOfThePage(t *testing.T) {
	source := webtest.Busy().Source()
	source.Scheduler = slowDay{source.Scheduler}
	_, address := webtest.Serve(t, source, open)
	get(t, address).expect(t, http.StatusOK, `id="running-4071"`, "adding up")
}

func TestTheManualListsEveryKeyAndMetric(t *testing.T) {
	manual, err := os.ReadFile("../docs/page.md")
	if err != nil {
		t.Fatal(err)
	}
	_, address := webtest.Serve(t, webtest.Broken().Source(), open)
	names := map[string]bool{}
	var collect func(any)
	collect = func(value any) {
		object, _ := value.(map[string]any)
		for key, inner := range object {
			names[key] = true
			collect(inner)
		}
		list, _ := value.([]any)
		for _, inner := range list {
			collect(inner)
		}
	}
	for _, path := range []string{"cluster", "jobs", "jobs/4116", "day"} {
		var value any
		if err := json.Unmarshal([]byte(get(t, address+"api/v1/"+path).text), &value); err != nil {
			t.Fatal(err)
		}
		collect(value)
	}
	for _, match := range regexp.MustCompile(`(?m)^# TYPE sitebox_(\w+)`).FindAllStringSubmatch(get(t, address+"metrics").text, -1) {
		names[match[1]] = true
	}
	for name := range names {
		if !strings.Contains(strings.ReplaceAll(string(manual), "[]", ""), "`"+name+"`") {
			t.Errorf("docs/page.md does not list %s", name)
		}
	}
}

// BenchmarkLargePage is a viewer's cost to the node that serves 200 nodes with 1,600 GPUs.
func BenchmarkLargePage(b *testing.B) {
	_, address := webtest.Serve(b, webtest.Large().Source(), open)
	for b.Loop() {
		b.ReportMetric(float64(get(b, address, "Accept-Encoding", "gzip").ContentLength), "bytes")
	}
}
