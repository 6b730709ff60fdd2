// Package admin holds the routes of the admin listener, which is for operators
// and never for agents.
package admin

import (
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/door/console"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
)

// A Config is what the routes serve.
type Config struct {
	Guardian *guardian.Guardian
	Store    *store.Store
	Metrics  http.Handler
	Log      *slog.Logger
	// URL is the address by which people reach the listener, or "" for its own.
	URL string
	// Hosts are the names by which it is reached, besides localhost, its IP
	// addresses and the name in URL.
	Hosts []string
}

// Routes returns the routes of the admin listener.
func Routes(config Config) http.Handler {
	public, err := url.Parse(strings.TrimRight(config.URL, "/"))
	if err != nil {
		public = new(url.URL) // The settings refuse such an address.
	}
	private := http.NewServeMux()
	private.Handle("/v1/", newAPI(config))
	private.Handle("/", console.Handler(config.Guardian, config.Store, public, config.Log))

	mux := http.NewServeMux()
	// Scrapers seldom hold a token, and no metric holds an agent's text.
	mux.Handle("GET /metrics", config.Metrics)
	mux.Handle("/", harden(under(public.Path, private), append([]string{public.Hostname()}, config.Hosts...)))
	return mux
}

// under serves next both at the root and below a path, since some proxies take
// their path off a request and others do not.
func under(path string, next http.Handler) http.Handler {
	stripped := http.StripPrefix(path, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == path:
			http.Redirect(w, r, path+"/", http.StatusFound)
		case strings.HasPrefix(r.URL.Path, path+"/"):
			stripped.ServeHTTP(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// harden keeps other sites out of the admin listener. A page can point a name of
// its own at this address, so a name must be one that the operator chose.
func harden(next http.Handler, hosts []string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Cache-Control":           "no-store",
			"Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
			"Referrer-Policy":         "same-origin",
			"X-Content-Type-Options":  "nosniff",
			"X-Frame-Options":         "DENY",
		} {
			w.Header().Set(name, value)
		}
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = strings.Trim(r.Host, "[]")
		}
		_, notIP := netip.ParseAddr(host)
		isHost := func(name string) bool { return name != "" && strings.EqualFold(name, host) }
		if notIP != nil && !isHost("localhost") && !slices.ContainsFunc(hosts, isHost) {
			fail(w, problem{http.StatusForbidden, "this is not a name of the admin listener; set admin-url to the address that you use"})
			return
		}
		next.ServeHTTP(w, r)
	})
}
