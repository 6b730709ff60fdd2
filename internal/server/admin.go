package server

import (
	"context"
	"net/url"

	"github.com/guardian/guardian/internal/door/admin"
)

// adminConnections is the most that the admin listener keeps.
const adminConnections = 256

func (s *Server) listenAdmin() (err error) {
	config := s.settings
	// On stdio each agent starts a Guardian of its own, and they cannot all have
	// the default port.
	if config.AdminListen != "" && (!config.Stdio || config.IsSet("admin-listen")) {
		s.adminListener, err = s.listen("admin-listen", config.AdminListen, adminConnections)
	}
	return err
}

// AdminURL returns the address of the admin listener, or "" if there is none.
func (s *Server) AdminURL() string {
	if s.adminListener == nil {
		return ""
	}
	return s.settings.URL(s.adminListener.Addr().String())
}

func (s *Server) serveAdmin(ctx context.Context) error {
	if s.adminListener == nil {
		return nil
	}
	config := admin.Config{Guardian: s.Guardian, Store: s.Store, Metrics: s.metrics.Handler(), Log: s.log, URL: s.settings.AdminURL}
	if own, err := url.Parse(s.settings.URL(s.settings.AdminListen)); err == nil {
		config.Hosts = []string{own.Hostname()}
	}
	return s.endpoint(s.adminListener).Serve(ctx, admin.Routes(config))
}
