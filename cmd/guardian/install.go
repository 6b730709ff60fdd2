package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/host/hook"
	"github.com/guardian/guardian/internal/door/host/install"
	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/text/inert"
)

func installCommand(config *settings.Settings) *cobra.Command {
	cmd := hostCommand("install", "Put a coding agent under Guardian, by adding hooks to its settings")
	var to clientFlags
	to.bind(cmd)
	editSettings(cmd, func(file install.File) (install.Change, error) {
		program, err := ownPath()
		if err != nil {
			return install.Change{}, err
		}
		flags, err := to.forHook(config)
		if err != nil {
			return install.Change{}, err
		}
		return file.Install(program, flags...)
	}, func(file install.File) {
		if config.Key != nil && to.key == "" {
			note("The key in this environment was not written down. Give the agent the same variables, or see `guardian keys import`.")
		}
		dir, _ := os.Getwd() // without it, paths are relative to it
		if twice := install.Twice(file.Host, dir); twice != "" {
			note("Warning: %s.", twice)
		}
		if outdated := install.Outdated(file.Host); outdated != "" {
			note("Warning: %s.", outdated)
		}
		note("%s Check with `guardian doctor`.", file.Next())
	})
	return cmd
}

func uninstallCommand() *cobra.Command {
	cmd := hostCommand("uninstall", "Take Guardian's hooks out of a coding agent's settings")
	cmd.Annotations = map[string]string{standalone: "yes"} // it is the way out when the settings are broken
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
			return badInput(err)
		}
		diff := change.Diff()
		if fmt.Print(inert.Lines(diff)); diff == "" {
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

// forHook returns the flags with which a hook finds this Guardian and its key,
// whatever its environment and its folder.
func (c *clientFlags) forHook(config *settings.Settings) ([]string, error) {
	flags := []string{"--data-dir", config.DataDir}
	if config.Config != "" {
		path, err := filepath.Abs(config.Config)
		if err != nil {
			return nil, err
		}
		flags = append(flags, "--config", path)
	}
	endpoint, _, err := c.endpoint(config)
	if err != nil {
		return nil, err
	} else if endpoint.User != nil || secret.Mask(endpoint.String()) != endpoint.String() {
		return nil, usagef("the URL holds a user or a secret, which would be written to the settings; leave it out")
	}
	if cmp.Or(c.url, os.Getenv("ACS_GUARDIAN_URL"), os.Getenv("GUARDIAN_LISTEN"), os.Getenv("GUARDIAN_TLS_CERT")) != "" {
		flags = append(flags, "--url", endpoint.String())
	}
	if c.key != "" {
		flags = append(flags, "--key", c.key)
	}
	return flags, nil
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:         "doctor",
		Short:       "Try the installed hooks, and say what they cover",
		Long:        "Try the hooks of this user and this project, and say what they cover. It exits with 0 if there are some, and all work.",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{standalone: "yes"},
	}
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
			reports, installed, failed = append(reports, r), installed || r.Files != nil, failed || r.Failed != nil
		}
		if *asJSON {
			return verdict(installed && !failed, printJSON(reports))
		}
		for _, r := range reports {
			printExamination(r)
		}
		return verdict(installed && !failed, nil)
	}
	return cmd
}

func printExamination(r install.Report) {
	if r.Files == nil {
		say("%s: not guarded; run `guardian install %[1]s`", r.Host)
	}
	for _, file := range r.Files {
		say("%s: %s", r.Host, file)
	}
	for _, line := range r.Passed {
		say("  ok           %s", line)
	}
	for _, line := range r.Failed {
		say("  FAILED       %s", line)
	}
	for _, line := range r.Gaps {
		say("  not covered  %s", line)
	}
}
