package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/audit"
	"github.com/guardian/guardian/internal/server"
	"github.com/guardian/guardian/internal/settings"
	"github.com/guardian/guardian/pkg/acs"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:         "demo",
		Short:       "Run a Guardian and a scripted agent in a temporary folder",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{standalone: "yes"},
		RunE:        func(cmd *cobra.Command, _ []string) error { return demo(cmd.Context()) },
	}
}

func demo(ctx context.Context) (err error) {
	config := settings.New()
	config.Listen, config.AdminListen = "127.0.0.1:0", ""
	if config.DataDir, err = os.MkdirTemp("", "guardian-demo-"); err != nil {
		return err
	}
	defer os.RemoveAll(config.DataDir)
	s, err := server.Open(ctx, config, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- s.Run(ctx, nil, nil) }()
	defer func() {
		stop()
		err = errors.Join(err, <-stopped, s.Close())
	}()

	say("A Guardian with the default policy listens at %s.", s.URL())
	say("An agent asks it before each step. Nothing below is really run.")
	client := &acs.Client{URL: s.URL(), Key: s.FirstKey.Wire(), AgentID: "demo-agent", Metadata: map[string]any{"cwd": "/home/dev/shop"}}
	if err := play(ctx, client); err != nil {
		return err
	}

	say("")
	say("Each answer was signed, and was stored before it was sent. Verifying the log:")
	report, err := audit.Verifier{}.Store(ctx, s.Store)
	if err != nil {
		return err
	}
	if printReport(report); !report.OK {
		return errNo
	}
	say("Next: run `guardian serve`, then `guardian send --tool Bash --arg command=ls`.")
	return nil
}

func play(ctx context.Context, client *acs.Client) error {
	session, err := client.Open(ctx, "", acs.ClientHello{})
	if err != nil {
		return err
	}
	for _, scene := range script() {
		result, err := session.Step(ctx, scene.hook, scene.payload)
		if err != nil {
			return fmt.Errorf("%s: %w", scene.title, err)
		}
		say("")
		say("> %s", scene.title)
		printResult(result)
	}
	return nil
}
