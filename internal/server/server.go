// Package server puts a Guardian together from its settings, and runs it.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/door/transport"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/observe/metrics"
	"github.com/guardian/guardian/internal/observe/trace"
	"github.com/guardian/guardian/internal/observe/webhook"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/policy"
)

// A Server is a Guardian with its store, keys and listeners.
type Server struct {
	Guardian *guardian.Guardian
	Store    *store.Store
	// FirstKey is the agent's key that this start made, or nil.
	FirstKey *keyring.Key

	settings      *settings.Settings
	log           *slog.Logger
	keys          *keyring.Ring
	reloader      *reloader
	metrics       *metrics.Metrics
	sinks         *trace.Sinks
	listener      *transport.Listener // listener is nil on stdio.
	adminListener *transport.Listener // adminListener is nil if it is off.
	webhook       *webhook.Sender     // webhook is nil if there is none.
	watch         storeWatch
}

// Open does all that can fail at the start: it reads the policy and the keys,
// migrates the store and binds the listeners. The caller closes the Server.
func Open(ctx context.Context, config *settings.Settings, log *slog.Logger) (*Server, error) {
	return open(ctx, config, log, func(context.Context) error { return nil })
}

// open is [Open] with a call to makeWay, once the policy is known to be good.
func open(
	ctx context.Context, config *settings.Settings, log *slog.Logger, makeWay func(context.Context) error,
) (*Server, error) {
	s := &Server{settings: config, log: log}
	s.metrics = metrics.New(func() *policy.Set { return s.Guardian.Policy() })
	s.reloader = &reloader{settings: config, log: log, failed: s.metrics.ReloadFailed, requests: make(chan struct{}, 1)}
	set, err := s.reloader.start()
	if err != nil {
		return nil, input.Invalid(err)
	}
	// What is likely to be set wrongly comes before anything is made in the data folder.
	for _, open := range []func(context.Context) error{
		makeWay, s.openListeners, s.openDataDir, s.openSinks, s.openStore, s.openWebhook, s.openKeys,
		func(ctx context.Context) error { return s.openGuardian(ctx, set) },
		s.bindKeys, s.startWatch,
	} {
		if err := open(ctx); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

func (s *Server) openListeners(context.Context) (err error) {
	const adminConnections = 256
	config := s.settings
	if !config.Stdio {
		s.listener, err = s.listen("listen", config.Listen, config.MaxConnections)
	}
	// On stdio each agent starts a Guardian of its own, and they cannot all have the default port.
	if err == nil && config.AdminListen != "" && (!config.Stdio || config.IsSet("admin-listen")) {
		s.adminListener, err = s.listen("admin-listen", config.AdminListen, adminConnections)
	}
	return err
}

func (s *Server) listen(setting, address string, connections int) (*transport.Listener, error) {
	// Clients find an automatic Guardian through the data folder. So it leaves the default
	// ports to other programs, and does without a chosen one that is taken.
	const anyPort = "127.0.0.1:0"
	automatic := s.settings.Automatic
	if automatic && !s.settings.IsSet(setting) {
		address = anyPort
	}
	listener, err := net.Listen("tcp", address)
	if err != nil && automatic {
		s.log.Warn("listening on a free port instead", "setting", setting, "cause", err)
		listener, err = net.Listen("tcp", anyPort)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; stop what uses that address, or choose another with --%s", err, setting)
	}
	return transport.Limit(listener.(*net.TCPListener), connections, s.metrics.Evicted(setting)), nil
}

func (s *Server) openDataDir(context.Context) error {
	dir := s.settings.DataDir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("data-dir cannot be made; choose another with --data-dir: %w", err)
	}
	// A folder that holds other things is not ours to close, and every file
	// that Guardian puts in it is private anyway.
	if entries, err := os.ReadDir(dir); err == nil && len(entries) == 0 {
		_ = os.Chmod(dir, 0o700)
	}
	return nil
}

func (s *Server) openSinks(ctx context.Context) (err error) {
	config := s.settings
	file, err := os.Stat(config.OCSFFile)
	stdout, _ := os.Stdout.Stat()
	if config.Stdio && err == nil && os.SameFile(file, stdout) {
		return input.Errorf("ocsf-file is standard output, which carries the answers on stdio; choose another")
	}
	sinks := trace.Config{Getenv: config.Getenv, OCSFFile: config.OCSFFile, Log: s.log, Dropped: s.metrics.Dropped}
	s.sinks, err = trace.Open(ctx, sinks)
	return input.Invalid(err)
}

func (s *Server) openStore(ctx context.Context) (err error) {
	s.Store, err = store.Create(ctx, s.settings.Store())
	return err
}

func (s *Server) openWebhook(context.Context) (err error) {
	config, secret := s.settings, os.Getenv("GUARDIAN_WEBHOOK_SECRET")
	if config.WebhookURL == "" {
		return nil
	}
	console := cmp.Or(config.AdminURL, s.AdminURL())
	s.webhook = &webhook.Sender{Store: s.Store, URL: config.WebhookURL, Console: console, Now: time.Now}
	if secret == "" {
		s.webhook.Secret, err = config.Keys().Own("webhook", 32)
		return err
	}
	s.webhook.Secret, err = webhook.ParseSecret(secret)
	if err != nil {
		return input.Errorf("GUARDIAN_WEBHOOK_SECRET: %w", err)
	}
	return nil
}

func (s *Server) openKeys(ctx context.Context) error {
	dir := s.settings.Keys()
	keys, err := dir.Keys(s.settings.Key)
	if err != nil {
		return input.Invalid(err)
	}
	if len(keys) == 0 {
		s.FirstKey, err = dir.AddFirst()
		if err != nil {
			return fmt.Errorf("making the first key: %w", err)
		}
	}
	s.keys, err = keyring.NewRing(ctx, dir, s.settings.Key, s.Store)
	return err
}

func (s *Server) openGuardian(ctx context.Context, set *policy.Set) error {
	config := s.settings
	digestKey, err := config.Keys().Own("digest", 32)
	if err != nil {
		return err
	}
	g := config.Guardian
	g.Store, g.Keys, g.DigestKey, g.Policy, g.Log = s.Store, s.keys, digestKey, set, s.log
	g.Self, g.LossDir = Self(config), filepath.Join(config.DataDir, "lost")
	g.Trace, g.Announce, g.Overloaded = s.sinks.Emission(), s.webhook != nil, s.metrics.Overloaded
	g.Observers = []observe.Observer{s.sinks.Observe}
	if s.adminListener != nil {
		g.Self.AdminPort = int64(s.adminListener.Addr().(*net.TCPAddr).Port)
		g.Observers = append(g.Observers, s.metrics.Observe)
	}
	s.Guardian, err = guardian.New(ctx, g)
	return err
}

// bindKeys checks that the store belongs to this replica's signing keys.
func (s *Server) bindKeys(ctx context.Context) error {
	own, err := s.keys.Identity()
	if err != nil {
		return err
	}
	return audit.Bind(ctx, s.Store, own)
}

// URL returns the address of the ACS endpoint, or "" on stdio.
func (s *Server) URL() string {
	if s.listener == nil {
		return ""
	}
	return s.settings.URL(s.listener.Addr().String()) + "/acs"
}

// AdminURL returns the address of the admin listener, or "" if there is none.
func (s *Server) AdminURL() string {
	if s.adminListener == nil {
		return ""
	}
	return s.settings.URL(s.adminListener.Addr().String())
}

// Close releases the listeners, the trace sinks and the store.
func (s *Server) Close() error {
	for _, listener := range []*transport.Listener{s.listener, s.adminListener} {
		if listener != nil {
			_ = listener.Close() // Run may have closed it
		}
	}
	if s.sinks != nil {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
		defer cancel()
		s.sinks.Close(ctx)
	}
	if s.Store == nil {
		return nil
	}
	return s.Store.Close()
}
