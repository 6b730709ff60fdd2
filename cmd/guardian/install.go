package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/host/hook"
	"github.com/guardian/guardian/internal/door/host/install"
	"github.com/guardian/guardian/internal/server/local"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/internal/text/input"
)

func installCommand(config *settings.Settings) *cobra.Command {
	cmd := hostCommand("install", "Put a coding agent under Guardian, by adding hooks to its settings")
	to := clientFlags(cmd, config)
	editSettings(cmd, func(file install.File) (install.Change, error) {
		program, err := ownPath()
		if err != nil {
			return install.Change{}, err
		}
		flags, err := to.HookFlags()
		if err != nil {
			return install.Change{}, err
		}
		return file.Install(program, flags...)
	}, func(file install.File, changed bool) error {
		if to.IsLocal() {
			if err := prepareLocal(cmd.Context(), config); err != nil {
				return err
			}
		}
		if !changed {
			return nil
		}
		if config.Key != nil && to.KeyID == "" {
			note("The key in this environment was not written down. " +
				"Give the agent the same variables, or see `guardian keys import`.")
		}
		dir, _ := os.Getwd() // without it, paths are relative to it
		for _, warning := range []string{install.Twice(file.Host, dir), install.Outdated(file.Host)} {
			if warning != "" {
				note("Warning: %s.", warning)
			}
		}
		note("%s Check with `guardian doctor`.", file.Next())
		return nil
	})
	return cmd
}

// prepareLocal readies the data folder for the first hook, and says what that will start.
func prepareLocal(ctx context.Context, config *settings.Settings) error {
	folder := local.Folder(config.DataDir)
	if err := folder.Prepare(ctx, config); err != nil {
		return fmt.Errorf("the hooks will block the agent, because the data folder cannot be used; "+
			"install again with another --data-dir: %w", err)
	}
	saved, _, err := savedPolicy(ctx, folder)
	if err != nil {
		note("Warning: the hooks cannot start Guardian: %v.", err)
		return nil
	}
	note("The hooks start Guardian when they need it, with the policy %s.",
		strings.Join(saved.PolicySources(), ", "))
	if config.IsSet("policy") && !slices.Equal(absolute(config.Policy), absolute(saved.Policy)) {
		note("Warning: that is the policy this data folder was last served with. " +
			"To change it, run `guardian serve` once with your settings.")
	}
	return nil
}

func absolute(sources []string) (all []string) {
	for _, source := range sources {
		path, _ := filepath.Abs(source) // They are only compared.
		all = append(all, path)
	}
	return all
}

func uninstallCommand() *cobra.Command {
	// It reads no settings, because it is the way out when they are broken.
	cmd := standalone(hostCommand("uninstall", "Take Guardian's hooks out of a coding agent's settings"))
	var dataDirs []string
	editSettings(cmd, func(file install.File) (install.Change, error) {
		dataDirs = file.LocalDataDirs()
		return file.Uninstall()
	}, func(install.File, bool) error {
		dir, _ := os.Getwd() // without it, paths are relative to it
		for _, dataDir := range dataDirs {
			if install.HostsOf(dataDir, dir) != nil {
				continue
			}
			g, err := local.Folder(dataDir).Stop(cmd.Context())
			if err != nil {
				return err
			}
			if g != nil && g.Automatic {
				note("Stopped the local Guardian. Its log and keys stay in %s.", dataDir)
			}
		}
		return nil
	})
	return cmd
}

// editSettings makes cmd show a change to a host's settings, and apply it.
func editSettings(
	cmd *cobra.Command,
	plan func(install.File) (install.Change, error),
	done func(file install.File, changed bool) error,
) {
	project := cmd.Flags().Bool("project", false, "for the project in this folder (default: for the user)")
	dryRun := cmd.Flags().Bool("dry-run", false, "only show the change")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		host, err := findHost(args[0])
		if err != nil {
			return err
		}
		file, err := install.UserFile(host)
		if *project {
			var dir string
			dir, err = os.Getwd()
			file = install.ProjectFile(host, dir)
		}
		if err != nil {
			return err
		}
		change, err := plan(file)
		if err != nil {
			return input.Invalid(err)
		}
		diff := change.Diff()
		fmt.Print(inert.Lines(diff))
		if diff == "" {
			note("%s needs no change.", file.Path)
		}
		if *dryRun {
			return nil
		}
		if diff != "" {
			if err := change.Apply(); err != nil {
				return err
			}
			note("Changed %s.", file.Path)
		}
		return done(file, diff != "")
	}
}

// ownPath returns the path of this program. It prefers the one on PATH, since a
// package manager's link outlives the version that it leads to.
func ownPath() (string, error) {
	if path, err := exec.LookPath(os.Args[0]); err == nil {
		return filepath.Abs(path)
	}
	return os.Executable()
}

func doctorCommand() *cobra.Command {
	cmd := standalone(verb("doctor", 0, "Try the installed hooks, and say what they cover"))
	cmd.Long = "Try the hooks of this user and this project, and say what they cover. " +
		"It exits with 0 if there are some, and all work."
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		var reports []install.Report
		installed, failed := false, false
		for _, host := range hook.Hosts {
			r := install.Examine(cmd.Context(), host, dir)
			for _, dataDir := range r.DataDirs {
				examineLocal(cmd.Context(), &r, local.Folder(dataDir))
			}
			reports = append(reports, r)
			installed, failed = installed || r.Files != nil, failed || r.Failed != nil
		}
		return failUnless(installed && !failed, printAs(*asJSON, reports, func() { printExaminations(reports) }))
	}
	return cmd
}

// examineLocal reports on the Guardian that a host's hooks start, once they have been tried.
func examineLocal(ctx context.Context, r *install.Report, folder local.Folder) {
	g := folder.Find()
	if g == nil {
		return // The hook's own denial has said why.
	}
	r.Passed = append(r.Passed, "the local Guardian "+describeRunning(g))
	_, _, err := savedPolicy(ctx, folder)
	switch {
	case err == nil:
	case g.Automatic:
		r.Failed = append(r.Failed, fmt.Sprint("no hook can start it again: ", err))
	default:
		r.Gaps = append(r.Gaps, fmt.Sprint("starting Guardian again once it has stopped: ", err))
	}
}

func printExaminations(reports []install.Report) {
	for _, r := range reports {
		if r.Files == nil {
			say("%s: not guarded; run `guardian install %[1]s`", r.Host)
		}
		sayAny(r.Host+": ", r.Files...)
		sayAny("  ok           ", r.Passed...)
		sayAny("  FAILED       ", r.Failed...)
		sayAny("  not covered  ", r.Gaps...)
	}
}
