// Package local finds, starts and stops the Guardian that serves a data folder on this machine.
//
// A server announces its addresses in the folder, and holds a lock for as long as they are
// its own. The system drops that lock in a crash, so no client trusts a port or a process id
// that has passed to another program. Removing the announcement asks the server to stop,
// which works alike on every system.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
)

// A Folder is the absolute path of a data folder.
type Folder string

// These files are in the subfolder "local".
const (
	settingsFile     = "settings.json"
	announcementFile = "server.json"
	// startLock is held by whoever starts, replaces or stops the server.
	startLock = "start.lock"
	// ownerLock is held by the server until it has closed its store.
	ownerLock = "owner.lock"
	// readyLock is held by the server while the announcement is its own and its ports are open.
	readyLock = "ready.lock"
)

// retryInterval is the pause between two looks at a server that is starting or stopping.
const retryInterval = 10 * time.Millisecond

func (f Folder) path(name string) string { return filepath.Join(string(f), "local", name) }

// A Guardian is a running server, as it has announced itself.
type Guardian struct {
	PID      int    `json:"pid"`
	URL      string `json:"url"`
	AdminURL string `json:"admin_url"` // AdminURL is empty if that listener is off.
	TLSCert  string `json:"tls_cert"`
	// KeyID names the agent's key that the server has from its environment, if any.
	KeyID string `json:"key_id"`
	// Automatic is true if [Folder.Start] started it, and false if a person ran `guardian serve`.
	Automatic bool    `json:"automatic"`
	Program   Program `json:"program"`
}

// Find returns the Guardian that serves the folder, or nil. It sends nothing and changes nothing.
func (f Folder) Find() *Guardian {
	if !f.isLocked(readyLock) {
		return nil
	}
	g, _ := f.announced() // A server whose announcement is gone is about to stop.
	return g
}

func (f Folder) announced() (*Guardian, error) {
	data, err := os.ReadFile(f.path(announcementFile))
	if err != nil {
		return nil, err
	}
	var g Guardian
	if json.Unmarshal(data, &g) != nil || g.PID <= 0 {
		return nil, fs.ErrNotExist // The server takes a damaged one as removed, too.
	}
	return &g, nil
}

func (f Folder) isLocked(name string) bool {
	probe := flock.New(f.path(name), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
}

// lock waits for a lock until ctx ends.
func (f Folder) lock(ctx context.Context, name string) (*flock.Flock, error) {
	if err := os.MkdirAll(f.path(""), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(f.path(name), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	_, err := lock.TryLockContext(ctx, retryInterval)
	return lock, err
}

// ErrNotRunning is the cause when [Folder.Dial] finds no Guardian.
var ErrNotRunning = errors.New("none serves this data folder")

// Dial connects to the URL that pick takes from the running Guardian. It checks that the
// Guardian still runs once the connection is made, so the other end is no stranger.
func (f Folder) Dial(ctx context.Context, pick func(*Guardian) string) (net.Conn, error) {
	notRunning := &net.OpError{Op: "dial", Net: "tcp", Err: ErrNotRunning}
	g := f.Find()
	if g == nil {
		return nil, notRunning
	}
	address, err := url.Parse(pick(g))
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.Host)
	if err != nil {
		return nil, err
	}
	if now := f.Find(); now == nil || *now != *g {
		_ = conn.Close()
		return nil, notRunning
	}
	return conn, nil
}

// stopTimeout is longer than a server takes to answer its last requests and seal the log.
const stopTimeout = 15 * time.Second

// Stop ends an automatic Guardian, and leaves one that a person runs. It returns the
// Guardian that it found, or nil.
func (f Folder) Stop(ctx context.Context) (*Guardian, error) {
	if !f.isLocked(ownerLock) && !f.isLocked(startLock) {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	lock, err := f.lock(ctx, startLock)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	g, err := f.await(ctx)
	if g != nil && g.Automatic {
		err = f.dismiss(ctx, g)
	}
	return g, err
}

// await waits for a server that is starting or stopping. It returns the one that then runs, or nil.
func (f Folder) await(ctx context.Context) (*Guardian, error) {
	for {
		if g := f.Find(); g != nil || !f.isLocked(ownerLock) {
			return g, nil
		}
		if pause(ctx, retryInterval) != nil {
			return nil, fmt.Errorf("it is still starting or stopping; try again, or read %s", f.Log())
		}
	}
}

// dismiss has g stop, and waits until it has. The caller holds the start lock.
func (f Folder) dismiss(ctx context.Context, g *Guardian) error {
	for f.isLocked(ownerLock) {
		_ = os.Remove(f.path(announcementFile)) // On Windows, this fails while someone reads it.
		if pause(ctx, retryInterval) != nil {
			return fmt.Errorf("the local Guardian does not stop; end the process %d", g.PID)
		}
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
