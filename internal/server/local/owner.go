package local

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/guardian/guardian/internal/server/settings"
)

// watchInterval is how often a server looks whether its announcement still stands.
const watchInterval = 200 * time.Millisecond

// An Owner is a server's hold on the place of the folder's local Guardian. Replicas may share a
// folder, so a server that a person runs serves without that place, and takes it once it is free.
type Owner struct {
	folder Folder
	config *settings.Settings
	log    *slog.Logger
	self   Guardian

	start, owner, ready *flock.Flock // Each is nil unless it is held.
}

// NewOwner returns the hold of a server with these settings. It holds nothing yet.
func NewOwner(config *settings.Settings, log *slog.Logger) *Owner {
	self := Guardian{PID: os.Getpid(), Automatic: config.Automatic, Program: thisProgram()}
	return &Owner{folder: Folder(config.DataDir), config: config, log: log, self: self}
}

// MakeWay comes before the server opens its ports and its store. An automatic server takes the
// place or fails. Any other stops an automatic one, and keeps hooks from starting the next.
func (o *Owner) MakeWay(ctx context.Context) error {
	if o.self.Automatic {
		return o.takePlace(ctx)
	}
	if g := o.folder.Find(); g != nil && g.Automatic {
		return o.dismissAutomatic(ctx)
	}
	return nil
}

// dismissAutomatic takes the start lock, and stops an automatic server if there is one.
func (o *Owner) dismissAutomatic(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if o.start == nil {
		lock, err := o.folder.lock(ctx, startLock)
		if err != nil {
			return err
		}
		o.start = lock
	}
	g := o.folder.Find()
	if g == nil || !g.Automatic {
		return nil
	}
	o.log.Info("taking over from the Guardian that a hook started", "pid", g.PID)
	return o.folder.dismiss(ctx, g)
}

var errTaken = errors.New("another Guardian serves this data folder, and hooks use that one")

func (o *Owner) takePlace(ctx context.Context) error {
	// Whoever looks at the lock holds it for an instant.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock, err := o.folder.lock(ctx, ownerLock)
	if errors.Is(err, context.DeadlineExceeded) {
		return errTaken
	}
	if err == nil {
		o.owner = lock
	}
	return err
}

// Announce tells hooks and verbs where the server listens. The returned context ends when the
// server is to stop: after ctx, or after an automatic one was dismissed. By then the announcement
// is withdrawn, so that no client connects to a port that has been given up.
func (o *Owner) Announce(ctx context.Context, url, adminURL string) (context.Context, error) {
	o.self.URL, o.self.AdminURL = url, adminURL
	if o.config.TLSCert != "" {
		o.self.TLSCert, _ = filepath.Abs(o.config.TLSCert) // The settings could make it absolute.
	}
	if o.config.Key != nil {
		o.self.KeyID = o.config.Key.ID
	}
	err := o.claim(ctx)
	if err != nil && o.self.Automatic {
		return nil, err
	}
	if errors.Is(err, errTaken) {
		o.log.Info(err.Error())
	} else if err != nil {
		o.log.Warn("hooks and verbs will need --url to find this Guardian", "cause", err)
	}
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer stop()
		defer o.withdraw()
		o.watch(ctx)
	}()
	return serving, nil
}

// watch returns when ctx ends, or when an automatic server has lost its announcement.
// Any other server claims the place whenever it lacks it.
func (o *Owner) watch(ctx context.Context) {
	for pause(ctx, watchInterval) == nil {
		if o.isAnnounced() {
			continue
		}
		if o.self.Automatic {
			return
		}
		o.withdraw()
		release(&o.owner)
		if _, err := os.Stat(string(o.folder)); err == nil {
			_ = o.claim(ctx) // Announce has logged the first failure.
		}
	}
}

func (o *Owner) isAnnounced() bool {
	if o.ready == nil {
		return false
	}
	g, err := o.folder.announced()
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) // A shortage of files or a busy disk passes.
	}
	return *g == o.self
}

// claim makes the server the local Guardian, and saves the settings that a person gave it.
func (o *Owner) claim(ctx context.Context) (err error) {
	if !o.self.Automatic {
		defer release(&o.start)
		if g := o.folder.Find(); g != nil && !g.Automatic {
			return errTaken
		}
		if err := o.dismissAutomatic(ctx); err != nil {
			return err
		}
		if o.folder.Find() != nil {
			return errTaken
		}
		if err := o.takePlace(ctx); err != nil {
			return err
		}
		if err := o.saveSettings(); err != nil {
			_ = os.Remove(o.folder.path(settingsFile)) // Earlier ones must not come back instead.
			o.log.Warn("the settings were not saved, so no hook can start this Guardian again", "cause", err)
		}
	}
	if err := o.folder.write(announcementFile, o.self); err != nil {
		return err
	}
	lock, err := o.folder.lock(ctx, readyLock)
	if err == nil {
		o.ready = lock
	}
	return err
}

func (o *Owner) saveSettings() error {
	s, err := newSavedSettings(o.config)
	if err != nil {
		return err
	}
	s.Served = true
	return o.folder.write(settingsFile, s)
}

func (o *Owner) withdraw() { release(&o.ready) }

// Close gives up the place. Call it once the store is closed, and the context from
// [Owner.Announce] has ended.
func (o *Owner) Close() {
	release(&o.owner)
	release(&o.start)
}

func release(lock **flock.Flock) {
	if *lock != nil {
		_ = (*lock).Close() // The end of the process releases it too.
		*lock = nil
	}
}
