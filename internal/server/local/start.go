package local

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"
)

// startTimeout leaves a hook the time to say why there is no Guardian.
const startTimeout = 7 * time.Second

// AutomaticFlag tells `guardian serve` that [Folder.Start] runs it.
const AutomaticFlag = "automatic"

// Start returns the Guardian that serves the folder. If there is none, it starts one in the
// background with the saved settings. It also replaces an automatic one that runs an older
// program. Any number of processes may call it at once.
func (f Folder) Start(ctx context.Context) (*Guardian, error) {
	if g := f.Find(); g.isCurrent() {
		return g, nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	g, err := f.start(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("it takes too long; try again, or read %s", f.Log())
	}
	if err != nil {
		return nil, fmt.Errorf("the local Guardian cannot start: %w", err)
	}
	return g, nil
}

func (g *Guardian) isCurrent() bool {
	return g != nil && (!g.Automatic || !thisProgram().replaces(g.Program))
}

func (f Folder) start(ctx context.Context) (*Guardian, error) {
	lock, err := f.lock(ctx, startLock)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	old, err := f.await(ctx)
	if err != nil || old.isCurrent() {
		return old, err
	}
	saved, env, err := f.restore(ctx)
	if err != nil && old != nil {
		return old, nil // An older program is better than none.
	}
	if err != nil {
		return nil, err
	}
	if old != nil {
		if err := f.dismiss(ctx, old); err != nil {
			return nil, err
		}
	}
	saved.Served = true
	if err := f.write(settingsFile, saved); err != nil {
		return nil, err
	}
	return f.launch(ctx, saved.Flags, env)
}

// launch runs a server that outlives this process, and waits until it is ready.
func (f Folder) launch(ctx context.Context, flags, env []string) (*Guardian, error) {
	log, err := f.OpenLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	logged := log.trim()
	args := append([]string{"serve", "--" + AutomaticFlag, "--data-dir", string(f)}, flags...)
	cmd, err := startDetached(func() *exec.Cmd {
		cmd := exec.Command(thisProgram().Path, args...)
		cmd.Dir = filepath.VolumeName(string(f)) + string(filepath.Separator)
		cmd.Env, cmd.Stdout, cmd.Stderr = env, log.file, log.file
		return cmd
	})
	if err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err() // The server goes on, and a later call may find it.
		case status := <-exited:
			// It may have lost to the server of a hook that was killed as it started one.
			if g, _ := f.await(ctx); g != nil {
				return g, nil
			}
			return nil, fmt.Errorf("%s. Correct that, or %s; its log is %s",
				log.errorSince(logged, status), f.remedy(), f.Log())
		case <-time.After(retryInterval):
		}
		if g := f.Find(); g != nil {
			return g, nil
		}
	}
}
