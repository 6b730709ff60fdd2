//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestTwoReplicasBehindPgBouncer(t *testing.T) {
	direct := store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)}
	m := newMachine(t, store.Location{Dir: direct.Dir, URL: pgtest.PgBouncer(t, direct.URL)})
	m.save("shop.yaml", claimsPolicy)

	// They start together, and so race to migrate.
	flags := []string{"--policy", "shop.yaml", "--checkpoint-interval", "100ms", "--admin-listen", "127.0.0.1:0"}
	replicas := []*process{m.launch(flags...), m.launch(flags...)}
	for _, p := range replicas {
		p.url, _ = p.await("listening")["url"].(string)
	}
	m.env = append(m.env, fmt.Sprint("GUARDIAN_ADMIN_URL=", replicas[0].await("listening")["admin_url"]))
	m.signIn("ann", "approver")

	asker := replicas[0].session().Open()
	m.run("approvals", "approve", idOf(asker.Call("refund", `{}`).Want(acs.Ask)))
	m.save("earlier", m.run("audit", "checkpoint"))

	const agents = 20
	var refunds, texts atomic.Int32
	var running sync.WaitGroup
	for i := range agents {
		here, there := replicas[i%2], replicas[1-i%2]
		running.Go(func() {
			s := here.session().Open()
			s.Via(there.post).Call("search", `{}`).Want(acs.Allow)
			if s.Call("sms", `{}`).Decision == acs.Allow {
				texts.Add(1)
			}
			if asker.Via(here.post).Call("refund", `{}`).Decision == acs.Allow {
				refunds.Add(1)
			}
		})
	}
	if running.Wait(); texts.Load() != 17 || refunds.Load() != 1 {
		t.Errorf("a limit of 17 let %d calls through, and one approval %d", texts.Load(), refunds.Load())
	}
	steps := storetest.Column(t, storetest.SQL(t, direct), `SELECT count(*) FROM guardian.decisions`)
	if want := fmt.Sprint(1 + 3*agents); !slices.Equal(steps, []string{want}) {
		t.Errorf("%s steps are stored, want %s", steps, want)
	}

	m.save("export", m.run("audit", "export"))
	m.save("latest", m.run("audit", "checkpoint"))
	for _, checkpoint := range []string{"earlier", "latest"} {
		m.run("audit", "verify", "--complete", "--checkpoint", checkpoint)
		m.run("audit", "verify", "--complete", "--checkpoint", checkpoint, "--file", "export")
	}
	for _, p := range replicas {
		if err := p.stop(); err != nil || strings.Contains(p.log.String(), `"level":"ERROR"`) {
			t.Errorf("a replica ended with %v, and logged:\n%s", err, &p.log)
		}
	}
}
