//go:build unix

package console_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestBrowserStaysSignedInToTwoGuardians(t *testing.T) {
	t.Parallel()
	ownKey := func(c *guardian.Config) { c.DigestKey = []byte(strings.Repeat("k", 32)) }
	// The third has the first one's keys, as a copy of a data folder has.
	sites := []*site{start(t, guardiantest.SQLite(t)), start(t, guardiantest.SQLite(t), ownKey),
		start(t, guardiantest.SQLite(t))}
	b, roots := newBrowser(t, ""), map[*site]string{}
	for _, s := range sites {
		b.root = serve(t, s.routes)
		roots[s] = b.root
		b.signIn(s.issue("ann", token.Approver), "/")
	}
	for _, s := range sites {
		b.root = roots[s]
		b.open(pageOf(s.Open().Call("pay", `{}`)))
		b.press(200, "[value=approve]")
		b.press(401, ".who button")
	}
}

// work signs in, answers one of each thing, and signs out. The agent uses another site.
func (b *browser) work(s, agents *site, secure bool) {
	b.signIn(s.issue("ann", token.Approver), "/")
	jar, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	if b.check(err); len(jar.Cookies) != 1 || jar.Cookies[0].Secure != secure {
		b.t.Errorf("the cookies are %+v", jar.Cookies)
	}
	b.equal(`getComputedStyle(document.body).margin`, "0px")

	agents.backlog()
	agent := agents.Open()
	page := pageOf(agent.Call("pay", `{}`))
	b.awaitCard(page)
	b.press(200, cardOf(page)+" [value=approve]")
	agent.Call("pay", `{}`).Want(acs.Allow, "approved")
	b.press(200, `nav [href$="/pins"]`)
	b.press(200, "[name=digest]")
	b.press(200, `nav [href$="/reservations"]`)
	b.press(200, "[value=no]")
	b.press(200, `nav [href$="/overview"]`)
	b.want("Inbox 2 Approvals Sessions Pins 1 Uncertain 1", "shop/payments ask 3")
	b.press(200, ".bars a")
	b.press(200, ".filters button")
	b.press(200, "tbody a")
	b.press(401, ".who button")
	b.signIn(s.issue("bob", token.Auditor), page)
	b.equal("location.href", b.root+page)
}

func TestBrowserOverHTTPS(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	server := httptest.NewTLSServer(s.routes)
	t.Cleanup(server.Close)
	newBrowser(t, server.URL).work(s, s, true)
}

func TestBrowserBehindAProxyOfTwoReplicas(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scheme, path        string
		keepHost, stripPath bool
	}{
		"ends TLS":                   {scheme: "https", keepHost: true},
		"ends TLS and replaces Host": {scheme: "https"},
		"replaces Host":              {scheme: "http"},
		"strips a path":              {scheme: "https", path: "/tools/guardian", stripPath: true},
		"keeps a path":               {scheme: "https", path: "/guardian", keepHost: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := httptest.NewUnstartedServer(nil)
			t.Cleanup(proxy.Close)
			host := strings.Replace(proxy.Listener.Addr().String(), "127.0.0.1", "guardian.test", 1)
			root := c.scheme + "://" + host + c.path

			at := store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)}
			replicas := []*site{start(t, at), start(t, at)}
			var backends []*url.URL
			for _, s := range replicas {
				backend, _ := url.Parse(serve(t, s.routesAt(root+"/")))
				backends = append(backends, backend)
			}
			var turn atomic.Int64
			forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(backends[turn.Add(1)%2])
				if c.keepHost {
					r.Out.Host = r.In.Host
				}
			}}
			mux := http.NewServeMux()
			if c.stripPath {
				mux.Handle(c.path+"/", http.StripPrefix(c.path, forward))
			} else {
				mux.Handle(c.path+"/", forward)
			}
			proxy.Config.Handler = mux
			if c.scheme == "https" {
				proxy.StartTLS()
			} else {
				proxy.Start()
			}
			newBrowser(t, root).work(replicas[0], replicas[1], c.scheme == "https")
		})
	}
}
