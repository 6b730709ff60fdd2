package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/host/install"
	"github.com/guardian/guardian/internal/server/local"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/policy"
)

// A localStatus is what `guardian status` prints.
type localStatus struct {
	Running   bool     `json:"running"`
	PID       *int     `json:"pid"` // A zero would mean a whole process group to kill.
	Automatic bool     `json:"automatic"`
	Version   string   `json:"version,omitempty"`
	URL       string   `json:"url,omitempty"`
	AdminURL  string   `json:"admin_url,omitempty"`
	DataDir   string   `json:"data_dir"`
	Log       string   `json:"log,omitempty"`
	Hosts     []string `json:"hosts"`

	Policy  []string `json:"policy"`
	Rules   int      `json:"rules"`
	Default string   `json:"default,omitempty"`
	Observe bool     `json:"observe"`

	Store      string `json:"store,omitempty"`
	StoreBytes int64  `json:"store_bytes"`
	Pending    struct {
		Approvals    int `json:"approvals"`
		Pins         int `json:"pins"`
		Reservations int `json:"reservations"`
	} `json:"pending"`

	Problems []string `json:"problems"`
}

func statusCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("status", 0, "Say whether the local Guardian runs, what it guards, and what is pending")
	cmd.Long = cmd.Short + ".\n\nIt starts nothing, and exits with 0 whatever it finds. `guardian doctor` is the check."
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		folder := local.Folder(config.DataDir)
		dir, _ := os.Getwd() // without it, paths are relative to it
		s := localStatus{DataDir: config.DataDir, Hosts: install.HostsOf(config.DataDir, dir)}
		g := folder.Find()
		if g != nil {
			s.Running, s.PID, s.Automatic = true, &g.PID, g.Automatic
			s.Version, s.URL, s.AdminURL = g.Program.Version, g.URL, g.AdminURL
		}
		if _, err := os.Stat(folder.Log()); err == nil && (g == nil || g.Automatic) {
			s.Log = folder.Log()
		}
		saved, set, err := savedPolicy(cmd.Context(), folder)
		if err != nil && (s.Running || s.Hosts != nil || folder.HasSettings()) {
			s.Problems = append(s.Problems, fmt.Sprint("no hook can start it: ", err))
		}
		if saved != nil {
			s.Policy, s.Observe = saved.PolicySources(), saved.Guardian.Observe
		}
		if set != nil {
			s.Rules, s.Default = len(set.Rules()), string(set.Default())
		}
		err = s.readStore(cmd.Context(), cmp.Or(saved, config).Store())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			s.Problems = append(s.Problems, err.Error())
		}
		return printAs(*asJSON, s, func() { s.print(g) })
	}
	return cmd
}

// savedPolicy returns the settings that the folder was last served with, and their policy.
func savedPolicy(ctx context.Context, folder local.Folder) (*settings.Settings, *policy.Set, error) {
	saved, err := folder.Settings(ctx)
	if err != nil {
		return nil, nil, err
	}
	set, err := policy.Load(saved.PolicySources()...)
	if err != nil {
		return saved, nil, err
	}
	return saved, set, nil
}

func (s *localStatus) readStore(ctx context.Context, at store.Location) error {
	const maxCounted = 10_000
	db, err := store.Open(ctx, at)
	if err != nil {
		return err
	}
	defer db.Close()
	backlog, backlogErr := db.Browser.Backlog(ctx, time.Now(), maxCounted)
	s.Pending.Approvals, s.Pending.Pins, s.Pending.Reservations = backlog.Asks, backlog.Pins, backlog.Calls
	s.Store = db.String()
	s.StoreBytes, err = db.Size(ctx)
	return cmp.Or(backlogErr, err)
}

func (s *localStatus) print(g *local.Guardian) {
	switch {
	case g != nil:
		say("Guardian %s.", describeRunning(g))
	case s.Hosts != nil && s.Problems == nil:
		say("Guardian is not running. The next hook starts it.")
	default:
		say("Guardian is not running.")
	}
	if s.Default != "" {
		say("policy   %s (%s, default %s)", strings.Join(s.Policy, ", "), count(s.Rules, "rule"), s.Default)
	}
	if s.Observe {
		say("observe  verdicts are recorded, and not enforced")
	}
	say("hosts    %s", cmp.Or(strings.Join(s.Hosts, ", "), "none; run `guardian install HOST`"))
	if s.Store != "" {
		say("store    %s, %s", s.Store, humanize.IBytes(uint64(s.StoreBytes)))
		say("pending  %s, %s, %s", count(s.Pending.Approvals, "approval"), count(s.Pending.Pins, "pin"),
			count(s.Pending.Reservations, "reservation"))
	}
	sayAny("url      ", s.URL)
	sayAny("console  ", s.AdminURL)
	sayAny("log      ", s.Log)
	sayAny("PROBLEM  ", s.Problems...)
}

func describeRunning(g *local.Guardian) string {
	starter := "with `guardian serve`"
	if g.Automatic {
		starter = "by a hook"
	}
	return fmt.Sprintf("is running as process %d, started %s", g.PID, starter)
}

func stopCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("stop", 0, "Stop the Guardian that a hook has started")
	cmd.Long = cmd.Short + ".\n\nThe next hook starts it again. To work without Guardian, run `guardian uninstall HOST`."
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		g, err := local.Folder(config.DataDir).Stop(cmd.Context())
		switch {
		case err != nil:
			return err
		case g == nil:
			say("Guardian is not running.")
		case g.Automatic:
			say("Stopped Guardian. The next hook starts it again.")
		default:
			return fmt.Errorf("it %s; stop it where it was started", describeRunning(g))
		}
		return nil
	}
	return cmd
}
