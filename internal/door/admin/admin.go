// Package admin holds the routes of the admin listener, which is for operators
// and never for agents.
package admin

import (
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/door/console"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/report"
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
	reader := report.Reader{Store: config.Store, Guardian: config.Guardian}
	private := http.NewServeMux()
	private.Handle("/v1/", newAPI(reader, config.Log))
	private.Handle("/", console.Handler(reader, public, config.Log))

	mux := http.NewServeMux()
	// Scrapers seldom hold a token, and no metric holds an agent's text.
	mux.Handle("GET /metrics", config.Metrics)
	hosts := append([]string{"localhost", public.Hostname()}, config.Hosts...)
	mux.Handle("/", harden(withOptionalPrefix(public.Path, private), hosts))
	return mux
}

// withOptionalPrefix serves next both at the root and below a path, since some
// proxies take their path off a request and others do not.
func withOptionalPrefix(path string, next http.Handler) http.Handler {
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
		h := w.Header()
		h.Set("Cache-Control", "no-store")
		h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin") // With none at all, a form's Origin would be null.
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("X-Frame-Options", "DENY")

		host := (&url.URL{Host: r.Host}).Hostname()
		_, notIP := netip.ParseAddr(host)
		isHost := func(name string) bool { return name != "" && strings.EqualFold(name, host) }
		if notIP != nil && !slices.ContainsFunc(hosts, isHost) {
			const message = "this is not a name of the admin listener; set admin-url to the address that you use"
			write(w, http.StatusForbidden, errorResponse{message})
			return
		}
		next.ServeHTTP(w, r)
	})
}
