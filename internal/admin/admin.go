// Package admin holds the routes of the admin listener, which is for operators
// and never for agents.
package admin

import "net/http"

// A Config is what the routes serve.
type Config struct {
	Metrics http.Handler
}

// Routes returns the routes of the admin listener.
func Routes(config Config) *http.ServeMux {
	mux := http.NewServeMux()
	// Scrapers seldom hold a token, and no metric holds an agent's text.
	mux.Handle("GET /metrics", config.Metrics)
	return mux
}
