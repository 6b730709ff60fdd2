package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/pkg/policy"
)

const reloadInterval = 300 * time.Millisecond

// A file that is cut between two rules is still valid, so changed files are taken only
// once they have stayed the same from one reading to the next. These are the longer
// times for which they must do so when there is a sign that more is to come.
const (
	// cutWait is for a file that was written in place, and lacks rules that it had.
	cutWait = 2 * time.Second
	// writerWait is for a file that a program still has open for writing.
	writerWait = 10 * time.Second
)

// A reloader follows the policy's files and the TLS certificate. It takes a new
// version whole or not at all.
//
// It reads the files at intervals. Notifications would miss a mounted volume's
// swapped link, and any change on a network disk.
type reloader struct {
	settings *settings.Settings
	log      *slog.Logger
	requests chan struct{}
	failed   func() // counts a policy that was not taken

	tried snapshot // the files as they were last loaded, well or not
	cert  atomic.Pointer[tls.Certificate]
}

// request asks for the files to be read again, even if they have not changed.
func (r *reloader) request() {
	select {
	case r.requests <- struct{}{}:
	default:
	}
}

func (r *reloader) snapshot() snapshot {
	return takeSnapshot(append([]string{r.settings.TLSCert, r.settings.TLSKey}, r.settings.PolicySources()...))
}

// start loads the first policy. No other is in force meanwhile, so it waits only
// briefly for a writer that has paused.
func (r *reloader) start() (*policy.Set, error) {
	r.tried = r.snapshot()
	for changed := time.Now(); r.tried.beingWritten(nil) && time.Since(changed) < cutWait; {
		time.Sleep(reloadInterval)
		files := r.snapshot()
		if !files.equal(r.tried) {
			changed = time.Now()
		}
		r.tried = files
	}
	if err := r.loadCertificate(); err != nil {
		return nil, err
	}
	return policy.Load(r.settings.PolicySources()...)
}

func (r *reloader) run(ctx context.Context, g *guardian.Guardian) {
	ticker := time.NewTicker(reloadInterval)
	defer ticker.Stop()
	seen, changed, requested := r.tried, time.Now(), false
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.requests:
			requested = true
		case <-ticker.C:
		}
		before := seen
		seen = r.snapshot()
		steady := seen.equal(before)
		if !steady {
			changed = time.Now()
		}
		if seen.equal(r.tried) {
			r.tried = seen // a file may have been replaced by one just like it
		}
		steadyFor := time.Since(changed)
		if requested {
			steadyFor = max(steadyFor, cutWait) // whoever asks for a reload has finished writing
		}
		due := requested || steady && !seen.equal(r.tried)
		if due && r.reload(ctx, g, seen, steadyFor) {
			r.tried, requested = seen, false
		}
	}
}

// reload loads files that have been the same for some time. It reports false if it is
// too early to take them, or if the store failed, so that they should be tried again.
func (r *reloader) reload(ctx context.Context, g *guardian.Guardian, files snapshot, steadyFor time.Duration) bool {
	if files.beingWritten(r.tried) && steadyFor < writerWait {
		return false
	}
	set, loadErr := policy.Load(r.settings.PolicySources()...)
	if !r.snapshot().equal(files) {
		return false // they changed as they were loaded
	}
	mayBeCut := steadyFor < cutWait && !files.swapped(r.tried)
	if loadErr == nil && mayBeCut && removesRules(g.Policy(), set) {
		return false
	}
	if err := r.loadCertificate(); err != nil {
		r.log.Error("certificate reload failed; the last good one stays", "cause", err)
	}
	err := loadErr
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, guardian.Timeout)
		defer cancel()
		err = g.SetPolicy(ctx, set)
	}
	if err != nil {
		r.failed()
		r.log.Error("policy reload failed; the last good policy stays", "version", g.Policy().Version(), "cause", err)
		return loadErr != nil // a fault in the files lasts until they change; one of the store may pass
	}
	logPolicy(r.log, "policy reloaded", set)
	return true
}

func removesRules(old, next *policy.Set) bool {
	var history policy.History
	history.Next(old)
	_, change := history.Next(next)
	return change.Removed != nil
}

func logPolicy(log *slog.Logger, message string, set *policy.Set) {
	log.Info(message, "sources", set.Sources(), "rules", len(set.Rules()),
		"default", set.Default(), "version", set.Version())
	for _, warning := range set.Warnings() {
		log.Warn("policy warning", "warning", warning)
	}
}

func (r *reloader) loadCertificate() error {
	if r.settings.TLSCert == "" {
		return nil
	}
	certFile, keyFile := r.settings.TLSCert, r.settings.TLSKey
	cert, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return fmt.Errorf("%s and %s must be a certificate and its key, in PEM: %w", certFile, keyFile, err)
	}
	r.cert.Store(&cert)
	return nil
}

func (r *reloader) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return r.cert.Load(), nil
}
