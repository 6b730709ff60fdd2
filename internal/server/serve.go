package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/guardian/guardian/internal/server/local"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/text/inert"
)

// Serve is the whole life of `guardian serve`: it takes over the process's memory limit,
// SIGHUP and standard streams, and serves until ctx ends.
func Serve(ctx context.Context, config *settings.Settings, log *slog.Logger) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)

	// Go does not count the binary's own pages or SQLite's, so some memory is left for those.
	const uncounted = 48 << 20
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(config.Guardian.MaxMemory) - uncounted)
	}
	CollectLessOften()

	if config.Stdio { // Each agent has its own then, so it is nobody's local Guardian.
		s, err := Open(ctx, config, log)
		if err != nil {
			return err
		}
		return s.serve(ctx, hangups)
	}
	owner := local.NewOwner(config, log)
	defer owner.Close()
	s, err := open(ctx, config, log, owner.MakeWay)
	if err != nil {
		return err
	}
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	announced, err := owner.Announce(ctx, s.URL(), s.AdminURL())
	if err != nil {
		return errors.Join(err, s.Close())
	}
	err = s.serve(announced, hangups)
	withdraw()
	<-announced.Done()
	return err
}

// serve runs the server until ctx ends, and closes it.
func (s *Server) serve(ctx context.Context, hangups <-chan os.Signal) error {
	go func() {
		for range hangups {
			if err := s.sinks.Reopen(); err != nil {
				s.log.Error("the OCSF file was not reopened; the old one stays", "cause", err)
			}
			s.reloader.request()
		}
	}()
	s.logStart()
	s.logNextSteps(ctx)
	err := errors.Join(s.Run(ctx, os.Stdin, os.Stdout), s.Close())
	s.log.Info("stopped")
	return err
}

// CollectLessOften trades memory for time. A step leaves little behind, so by Go's
// default the garbage collector would run every few hundred steps.
func CollectLessOften() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}

// logStart logs what was loaded, and where the server listens.
func (s *Server) logStart() {
	logPolicy(s.log, "policy loaded", s.Guardian.Policy())
	if sinks := s.sinks.Emission(); sinks.OTel || sinks.OCSF {
		s.log.Info("tracing", "otlp", sinks.OTel, "ocsf_file", s.settings.OCSFFile)
	}
	if s.settings.Guardian.Observe {
		s.log.Warn("observing: the policy's verdicts are recorded, not enforced")
	}
	if k := s.FirstKey; k != nil {
		s.log.Info("made a key for agents; `guardian keys env` prints it", "key_id", k.ID, "file", k.File())
	} else if s.keys.Usable() == 0 {
		s.log.Warn("every key is revoked; add one with `guardian keys add ID`")
	}
	where := []any{"url", s.URL()}
	if s.listener == nil {
		where = []any{"transport", "stdio"}
	}
	if s.adminListener != nil {
		where = append(where, "admin_url", s.AdminURL())
	}
	s.log.Info("listening", append(where, "store", s.Store.String())...)
}

// logNextSteps logs the commands that a new user needs first.
func (s *Server) logNextSteps(ctx context.Context) {
	config, send := s.settings, "guardian send --tool Bash --arg command=ls"
	if config.IsSet("listen") || config.IsSet("tls-cert") {
		send += " --url " + inert.Shell(s.URL())
	}
	if config.IsSet("data-dir") && config.Key == nil {
		send += " --data-dir " + inert.Shell(config.DataDir)
	}
	if s.listener != nil {
		s.log.Info("try next, in another terminal", "command", send)
	}
	tokens, err := s.Store.Tokens(ctx)
	if err == nil && tokens == nil && s.adminListener != nil {
		s.log.Info("to sign in to the console, make a token and paste it there",
			"console", cmp.Or(config.AdminURL, s.AdminURL()),
			"command", config.StoreCommand("guardian tokens add YOUR_NAME --role approver"))
	}
}
