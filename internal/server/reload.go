package server

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/settings"
	"github.com/guardian/guardian/internal/yamlfile"
	"github.com/guardian/guardian/pkg/policy"
)

const reloadInterval = 300 * time.Millisecond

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

	tried [sha256.Size]byte // the files as they were last loaded, well or not
	cert  atomic.Pointer[tls.Certificate]
}

func (r *reloader) start() (*policy.Set, error) {
	r.tried = r.digest()
	if err := r.loadCertificate(); err != nil {
		return nil, err
	}
	return policy.Load(r.settings.Policy...)
}

func (r *reloader) run(ctx context.Context, g *guardian.Guardian) {
	ticker := time.NewTicker(reloadInterval)
	defer ticker.Stop()
	for seen := r.tried; ; {
		select {
		case <-ctx.Done():
			return
		case <-r.requests:
			seen = r.digest()
		case <-ticker.C:
			// Files that are still being written are left alone.
			before := seen
			if seen = r.digest(); seen != before || seen == r.tried {
				continue
			}
		}
		if r.reload(ctx, g) {
			r.tried = seen
		}
	}
}

// reload reports false if the same files are worth another try.
func (r *reloader) reload(ctx context.Context, g *guardian.Guardian) (settled bool) {
	if err := r.loadCertificate(); err != nil {
		r.log.Error("certificate reload failed; the last good one stays", "cause", err)
	}
	set, err := policy.Load(r.settings.Policy...)
	settled = err != nil // a fault in the files lasts until they change; one of the store may pass
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, guardian.Timeout)
		defer cancel()
		err = g.SetPolicy(ctx, set)
	}
	if err != nil {
		r.failed()
		r.log.Error("policy reload failed; the last good policy stays", "version", g.Policy().Version(), "cause", err)
		return settled
	}
	logPolicy(r.log, "policy reloaded", set)
	return true
}

func logPolicy(log *slog.Logger, message string, set *policy.Set) {
	log.Info(message, "sources", set.Sources(), "rules", len(set.Rules()), "default", set.Default(), "version", set.Version())
	for _, warning := range set.Warnings() {
		log.Warn("policy warning", "warning", warning)
	}
}

// digest sums the names and contents of the files. An unreadable one counts as empty.
func (r *reloader) digest() [sha256.Size]byte {
	h := sha256.New()
	for _, source := range append([]string{r.settings.TLSCert, r.settings.TLSKey}, r.settings.Policy...) {
		paths, _ := yamlfile.Under(source)
		for _, path := range append(paths, source) {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				data, _ := os.ReadFile(path)
				fmt.Fprintf(h, "%q %d %s", path, len(data), data)
			}
		}
	}
	return [sha256.Size]byte(h.Sum(nil))
}

func (r *reloader) loadCertificate() error {
	if r.settings.TLSCert == "" {
		return nil
	}
	cert, err := tls.LoadX509KeyPair(r.settings.TLSCert, r.settings.TLSKey)
	if err != nil {
		return fmt.Errorf("%s and %s must be a certificate and its key, in PEM: %w", r.settings.TLSCert, r.settings.TLSKey, err)
	}
	r.cert.Store(&cert)
	return nil
}

func (r *reloader) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return r.cert.Load(), nil
}
