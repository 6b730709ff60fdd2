package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/host/hook"
	"github.com/guardian/guardian/internal/door/host/install"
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
	}, func(file install.File) {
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
	})
	return cmd
}

func uninstallCommand() *cobra.Command {
	// It reads no settings, because it is the way out when they are broken.
	cmd := standalone(hostCommand("uninstall", "Take Guardian's hooks out of a coding agent's settings"))
	editSettings(cmd, install.File.Uninstall, func(install.File) {})
	return cmd
}

// editSettings makes cmd show a change to a host's settings, and apply it.
func editSettings(cmd *cobra.Command, plan func(install.File) (install.Change, error), done func(install.File)) {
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
		if diff == "" || *dryRun {
			return nil
		}
		if err := change.Apply(); err != nil {
			return err
		}
		note("Changed %s.", file.Path)
		done(file)
		return nil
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
			reports = append(reports, r)
			installed, failed = installed || r.Files != nil, failed || r.Failed != nil
		}
		return failUnless(installed && !failed, printAs(*asJSON, reports, func() { printExaminations(reports) }))
	}
	return cmd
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
