// Package admin holds the routes of the admin listener, which is for operators
// and never for agents.
package admin

import (
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/console"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
)

// A Config is what the routes serve.
type Config struct {
	Guardian *guardian.Guardian
	Store    *store.Store
	Metrics  http.Handler
	Log      *slog.Logger
	// Hosts are the names by which the listener is reached, besides localhost
	// and its IP addresses.
	Hosts []string
}

// Routes returns the routes of the admin listener.
func Routes(config Config) http.Handler {
	private := http.NewServeMux()
	private.Handle("/v1/", newAPI(config))
	private.Handle("/", console.Handler(config.Guardian, config.Store, config.Log))

	mux := http.NewServeMux()
	// Scrapers seldom hold a token, and no metric holds an agent's text.
	mux.Handle("GET /metrics", config.Metrics)
	mux.Handle("/", harden(private, config.Hosts))
	return mux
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
		if notIP != nil && !slices.ContainsFunc(append([]string{"localhost"}, hosts...), func(h string) bool { return strings.EqualFold(h, host) }) {
			fail(w, problem{http.StatusForbidden, "this is not a name of the admin listener; set admin-url to the address that you use"})
			return
		}
		next.ServeHTTP(w, r)
	})
}
