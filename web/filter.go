package web

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sitebox/internal/api"
)

const (
	// A page of one phase has fullPage jobs, and the front page shortPage of each.
	fullPage  = 100
	shortPage = 12
	lastPage  = 100
	maxFilter = 256
)

// filter is all that a page's address says. There is no other state, so a view can be bookmarked and sent.
type filter struct {
	User, Node, Partition, Text string
	Phase                       api.Phase
	// Page counts from 1.
	Page int
	// Rows asks for every node's rows, however many there are.
	Rows bool
}

func parseFilter(query url.Values) (f filter, err error) {
	get := func(name string) string {
		value := strings.TrimSpace(strings.ToValidUTF8(query.Get(name), "\uFFFD"))
		if len(value) > maxFilter {
			err = badFilter("`%s` may have up to %d bytes.", name, maxFilter)
		}
		return value
	}
	f = filter{get("user"), get("node"), get("partition"), get("q"), api.Phase(get("state")), 1, get("nodes") == "all"}
	if !slices.Contains([]api.Phase{"", api.PhaseWaiting, api.PhaseRunning, api.PhaseEnded}, f.Phase) {
		return f, badFilter("`state` may be waiting, running or ended.")
	}
	if page := get("page"); page != "" {
		if f.Page, _ = strconv.Atoi(page); f.Page < 1 || f.Page > lastPage {
			return f, badFilter("`page` may be from 1 to %d. To reach further, filter the list, or use `squeue` or `sacct`.", lastPage)
		}
	}
	return f, err
}

func badFilter(format string, args ...any) error {
	return &refusal{http.StatusBadRequest, "The address has a filter that cannot be applied", fmt.Sprintf(format, args...)}
}

func (f filter) search(limit int) api.JobSearch {
	return api.JobSearch{Phase: f.Phase, User: f.User, Node: f.Node, Partition: f.Partition, Text: f.Text, Skip: (f.Page - 1) * limit, Limit: limit}
}

// Active reports whether any job is left out.
func (f filter) Active() bool { return f.User+f.Node+f.Partition+f.Text+string(f.Phase) != "" }

// With returns the address of the first page, with one parameter changed. An empty value takes it out.
func (f filter) With(name, value string) string {
	all := map[string]string{"user": f.User, "node": f.Node, "partition": f.Partition, "q": f.Text, "state": string(f.Phase)}
	if f.Rows {
		all["nodes"] = "all"
	}
	all[name] = value
	query := url.Values{}
	for name, value := range all {
		if value != "" {
			query.Set(name, value)
		}
	}
	return (&url.URL{Path: "/", RawQuery: query.Encode()}).String()
}

// pager has the addresses that lead on from a list. Those that there are not are empty.
type pager struct{ All, Previous, Next string }

// Pager leads from the front page to a phase's own list, and from there to its other pages.
func (f filter) Pager(phase string, more bool) (p pager) {
	if more && f.Phase == "" {
		p.All = f.With("state", phase)
	} else if more && f.Page < lastPage {
		p.Next = f.With("page", strconv.Itoa(f.Page+1))
	}
	if f.Page > 1 {
		p.Previous = f.With("page", strconv.Itoa(f.Page-1))
	}
	return p
}
