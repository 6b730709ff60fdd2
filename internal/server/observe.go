package server

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/observe/trace"
)

// flushTime is how long the trace sinks may hold up the end of the process.
const flushTime = 2 * time.Second

func (s *Server) openSinks(ctx context.Context) (err error) {
	config := s.settings
	if config.Stdio && isStdout(config.OCSFFile) {
		return InputError{errors.New("ocsf-file is standard output, which carries the answers on stdio; choose another")}
	}
	s.sinks, err = trace.Open(ctx, trace.Config{Getenv: config.Getenv, OCSFFile: config.OCSFFile, Log: s.log, Dropped: s.metrics.Dropped})
	if err != nil {
		return InputError{err}
	}
	return nil
}

func isStdout(path string) bool {
	file, err := os.Stat(path)
	stdout, _ := os.Stdout.Stat()
	return err == nil && os.SameFile(file, stdout)
}

func (s *Server) observers() []observe.Observer {
	if s.adminListener == nil {
		return []observe.Observer{s.sinks.Observe}
	}
	return []observe.Observer{s.sinks.Observe, s.metrics.Observe}
}

func (s *Server) announceSinks() {
	if sinks := s.sinks.Emission(); sinks.OTel || sinks.OCSF {
		s.log.Info("tracing", "otlp", sinks.OTel, "ocsf_file", s.settings.OCSFFile)
	}
}

func (s *Server) reopenSinks() {
	if err := s.sinks.Reopen(); err != nil {
		s.log.Error("the OCSF file was not reopened; the old one stays", "cause", err)
	}
}

func (s *Server) closeSinks() {
	if s.sinks != nil {
		ctx, cancel := context.WithTimeout(context.Background(), flushTime)
		defer cancel()
		s.sinks.Close(ctx)
	}
}
