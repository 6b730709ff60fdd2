package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/conformance"
	"github.com/guardian/guardian/internal/server/connect"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/acs"
)

// conformanceFlags are a run's settings, with the flags that must first be resolved.
type conformanceFlags struct {
	conformance.Config
	to                     *connect.Target
	moreKeys               []string
	only, restart, approve string
}

func conformanceCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "conformance [flags] [--url URL | -- COMMAND...]",
		Short: "Test any Guardian against the standard, from outside",
		Long: "Test any Guardian against ACS v0.1.0, at a URL or as a command that serves on standard input and output.\n" +
			"It exits with 1 only if a MUST case fails. The Guardian will record the sessions that it opens.",
		Example: "  guardian conformance --url http://127.0.0.1:8787/acs\n" +
			"  guardian conformance --cases vectors --junit report.xml\n" +
			"  guardian conformance -- guardian serve --stdio --policy builtin:conformance",
	}
	c, output, f := conformanceFlags{to: clientFlags(cmd, config)}, checkFlags(cmd), cmd.Flags()
	f.StringArrayVar(&c.moreKeys, "other-key", nil,
		"the `id` of a second HMAC key, or of one of another algorithm; repeat it for several")
	f.StringVar(&c.AgentID, "agent", "", "act as the agent of this `id`")
	f.StringArrayVar(&c.Cases, "cases", nil, "also run the published cases in this `folder`; repeat it for several")
	f.StringVar(&c.only, "only", "", "run only the cases whose SET/ID matches this `regexp`")
	f.BoolVar(&c.KnownPolicy, "known-policy", false,
		"hold the Guardian to the test policy, even if its answers do not show it")
	f.StringVar(&c.restart, "restart", "", "a shell `command` that restarts the Guardian at the URL")
	f.StringVar(&c.approve, "approve", "", "a shell `command` that approves the ask on its standard input")
	f.StringVar(&c.Events, "events", "", "the `file` to which the Guardian writes OCSF events")
	durationFlag(cmd, &c.Timeout, "timeout", "10s", "the `duration` to wait for one answer")
	answer := f.Bool("answer", false,
		"answer the ACS-Core corpus's runner instead, in JSON Lines on standard input and output")
	verbose := f.BoolP("verbose", "v", false, "list every case")

	cmd.RunE = func(cmd *cobra.Command, command []string) error {
		if len(command) > 0 && cmd.ArgsLenAtDash() != 0 {
			return input.Errorf("put -- before a command, or name a Guardian with --url")
		}
		if *answer && slices.ContainsFunc([]string{"cases", "only", "json", "junit"}, f.Changed) {
			return input.Errorf("--answer runs no cases and prints no report; leave out --cases, --only, --json and --junit")
		}
		if err := c.resolve(config, command); err != nil {
			return err
		}
		if *answer {
			return conformance.AnswerCorpus(cmd.Context(), c.Config, os.Stdin, os.Stdout)
		}
		if isTerminal(os.Stderr) {
			c.Progress = func(done, total int) { fmt.Fprintf(os.Stderr, "\r%d of %d cases ", done, total) }
		}
		report, err := conformance.Run(cmd.Context(), c.Config)
		clearProgress()
		if err != nil {
			return cmp.Or(cmd.Context().Err(), input.Invalid(err))
		}
		asText := func() { printConformance(report, *verbose) }
		return failUnless(report.OK, output.print(report, conformanceCases(report), asText))
	}
	return cmd
}

// resolve completes c.Config from the other flags.
func (c *conformanceFlags) resolve(config *settings.Settings, command []string) (err error) {
	c.Command = command
	if len(command) == 0 {
		endpoint, transport, err := c.to.Endpoint()
		if err != nil {
			return err
		}
		c.URL, c.Transport = endpoint.String(), transport
	} else if c.to.URL != "" || c.restart != "" {
		return input.Errorf("--url and --restart do not go with a command, which the runner starts and restarts itself")
	}
	c.Only, err = regexp.Compile(c.only)
	if err != nil {
		return input.Errorf("--only: %v", err)
	}

	for _, id := range append([]string{c.to.KeyID}, c.moreKeys...) {
		key, err := config.Keys().ForClient(id, config.Key)
		if err != nil {
			return input.Invalid(err)
		}
		c.Keys = append(c.Keys, conformance.Key{ID: key.ID, Algorithm: key.Algorithm, Secret: key.Secret})
	}
	if c.restart != "" {
		c.Restart = func(ctx context.Context) error { return runShell(ctx, c.restart, nil) }
	}
	if c.approve != "" {
		c.Approve = func(ctx context.Context, ask acs.Value) error { return runShell(ctx, c.approve, ask.Bytes()) }
	}
	if file := strings.TrimSpace(os.Getenv("ACS_GUARDIAN_KEYS")); file != "" {
		c.GuardianKeys, err = config.Keys().PublicKeys(file)
	}
	return err
}

// runShell runs a user's command. What the Guardian wrote reaches it only as input.
func runShell(ctx context.Context, line string, stdin []byte) error {
	cmd := exec.CommandContext(ctx, "sh", "-c", line)
	if runtime.GOOS == "windows" {
		cmd = exec.CommandContext(ctx, "cmd", "/C", line)
	}
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if stdin != nil {
		cmd.Stdin = bytes.NewReader(stdin)
	}
	return cmd.Run()
}
