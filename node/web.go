package node

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/node/doctor"
	"sitebox/web"
)

// page is the agent's part in telling how the cluster is: the status page, `sitebox status` and `sitebox doctor`.
type page struct {
	*agent
	server   *web.Server
	examiner doctor.Examiner
	started  time.Time
	// residents are those that the nodes named when they were last asked.
	residents atomic.Pointer[[]string]
}

func (a *agent) openPage(socket, cluster *wire.Mux) *page {
	p := &page{agent: a, started: time.Now()}
	p.residents.Store(new([]string))
	p.server = web.New(web.Source{
		Overview:  func(ctx context.Context) *api.Overview { return p.overview(ctx, false) },
		Scheduler: a.router,
		Node:      func(name string) wire.Caller { return a.peers.Client(name) },
	}, a.log)
	p.configure()
	api.Examine.Handle(cluster, p.examine)
	api.ReadOverview.Handle(socket, p.answerOverview)
	api.ReadPageLink.Handle(socket, p.link)
	return p
}

// keepConfigured follows the settings. Each survey wakes it too, which is when a page that failed is tried again.
func (p *page) keepConfigured(ctx context.Context) {
	for {
		moved := p.moved.Next()
		p.configure()
		select {
		case <-ctx.Done():
			return
		case <-moved:
		}
	}
}

func (p *page) configure() {
	charter := p.currentCharter()
	host, _ := os.Hostname()
	config := web.Config{Web: charter.Settings.Web, Address: p.local.Address, Secret: p.secret(&charter), OwnNames: []string{p.name, host}}
	config.Port = cmp.Or(p.local.PagePort, config.Port)
	p.server.Configure(config)
}

// secret is made from what every member has on its disk, so one link serves on all of them, with or
// without a scheduler. The seal changes when a machine is removed, which then no longer knows the link.
func (p *page) secret(charter *api.Charter) string {
	mac := hmac.New(sha256.New, p.Identity.Credentials.GossipKey)
	fmt.Fprintf(mac, "sitebox page link %d %x", charter.Settings.Web.Link, charter.Roster.Seal)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// link is for whoever may run squeue here, which shows as much.
func (p *page) link(context.Context, wire.Request, wire.None) (string, error) {
	p.configure()
	at := p.mesh.Address().Addr()
	if link := p.server.Link(at); link != "" {
		return link, nil
	}
	if trouble := p.server.State(at).Trouble; trouble != "" {
		return "", wire.Errorf(wire.Failed, "%s serves no status page: %s", p.name, trouble).Hintf("mend that, or the [web] table of `sitebox config`")
	}
	return "", wire.Errorf(wire.NotFound, "the status page is turned off").Hintf("`sudo sitebox config set web.access link` turns it on")
}
