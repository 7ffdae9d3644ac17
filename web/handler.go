package web

import (
	"bytes"
	"compress/gzip"
	"embed"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/overview"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
)

//go:embed assets templates
var files embed.FS

// refusal is an answer that is not what was asked for. Advice has commands between backquotes.
type refusal struct {
	status        int
	Title, Advice string
}

func (r *refusal) Error() string { return r.Title + ". " + r.Advice }

func refusalOf(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	if wire.Is(err, wire.NotFound) {
		return &refusal{http.StatusNotFound, "There is no such job", "`sacct` lists the jobs that there have been."}
	}
	return &refusal{http.StatusServiceUnavailable, "The scheduler does not answer", verb.Explain(err)}
}

// answer is a whole response, so that a failure never leaves half of one.
type answer struct {
	kind string
	body []byte
}

type handler struct {
	reader
	config func() Config
}

func newHandler(source Source, config func() Config) http.Handler {
	h := &handler{reader: reader{source: source}, config: config}
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(*http.Request) (answer, error){
		"/{$}":              h.home,
		"/job/{id}":         h.jobPage,
		"/metrics":          func(*http.Request) (answer, error) { return metrics(h.moment().cluster), nil },
		"/api/v1/cluster":   asJSON(func(*http.Request) (*overview.Cluster, error) { return h.moment().cluster, nil }),
		"/api/v1/day":       asJSON(func(*http.Request) (*overview.Day, error) { return h.day(h.moment()) }),
		"/api/v1/jobs":      asJSON(h.jobList),
		"/api/v1/jobs/{id}": asJSON(h.oneJob),
		"/": func(*http.Request) (answer, error) {
			return answer{}, &refusal{http.StatusNotFound, "There is no such page", "The cluster is at `/`, its JSON at `/api/v1/cluster`, and its metrics at `/metrics`."}
		},
	} {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) { h.serve(w, r, serve) })
	}
	mux.HandleFunc("GET /assets/{name}", asset)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		protect(w.Header())
		mux.ServeHTTP(w, r)
	})
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request, serve func(*http.Request) (answer, error)) {
	if refused := admit(w, r, h.config()); refused != nil {
		refuse(w, r, refused)
	} else if a, err := serve(r); err != nil {
		refuse(w, r, refusalOf(err))
	} else {
		a.send(w, r, http.StatusOK)
	}
}

func refuse(w http.ResponseWriter, r *http.Request, why *refusal) {
	a := answer{"text/plain; charset=utf-8", []byte(why.Error() + "\n")}
	if strings.HasPrefix(r.URL.Path, "/api/") {
		a = encode(map[string]string{"error": why.Error()})
	} else if r.URL.Path != "/metrics" {
		if page, err := render("refusal", why); err == nil {
			a = page
		}
	}
	a.send(w, r, why.status)
}

// asset serves a file that is the same for every cluster, and so needs no link.
func asset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	kind := map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}[path.Ext(name)]
	body, err := files.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	answer{kind, body}.send(w, r, http.StatusOK)
}

// worthPacking is the size from which a body is compressed.
const worthPacking = 32 << 10

func (a answer) send(w http.ResponseWriter, r *http.Request, status int) {
	if len(a.body) > worthPacking && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		var packed bytes.Buffer
		packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // neither the level nor a buffer can fail
		_, _ = packer.Write(a.body)
		packer.Close()
		a.body = packed.Bytes()
		w.Header().Set("Content-Encoding", "gzip")
	}
	w.Header().Set("Content-Type", a.kind)
	w.Header().Set("Content-Length", strconv.Itoa(len(a.body)))
	w.WriteHeader(status)
	_, _ = w.Write(a.body) // the visitor may have gone
}

func encode(value any) answer {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err) // only NaN could do it, and the types hold none
	}
	return answer{"application/json", append(body, '\n')}
}

func asJSON[T any](fetch func(*http.Request) (T, error)) func(*http.Request) (answer, error) {
	return func(r *http.Request) (answer, error) {
		value, err := fetch(r)
		return encode(value), err
	}
}

func (h *handler) jobList(r *http.Request) (*overview.Queue, error) {
	f, err := parseFilter(r.URL.Query())
	if err != nil {
		return nil, err
	}
	return h.queue(h.moment(), f.search(fullPage))
}

// oneJob takes a job's own number, or a task of an array as people type it.
func (h *handler) oneJob(r *http.Request) (*overview.Job, error) {
	ref, err := api.ParseRef(r.PathValue("id"))
	if err != nil {
		return nil, api.UnknownJob()
	}
	m := h.moment()
	if len(ref.Tasks) == 0 {
		return h.job(m, ref.ID)
	}
	found, err := h.queue(m, api.JobSearch{Text: ref.String(), Limit: fullPage})
	if err != nil {
		return nil, err
	}
	for _, job := range slices.Concat(found.Running.Jobs, found.Waiting.Jobs, found.Ended.Jobs) {
		if strings.HasPrefix(job.Ref, api.Ref{ID: ref.ID}.String()+"_") { // and not one that is named after it
			return h.job(m, job.ID)
		}
	}
	return nil, api.UnknownJob()
}
