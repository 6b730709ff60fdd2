package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/server"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/pkg/acs"
)

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:         "demo",
		Short:       "Run a Guardian and a scripted agent in a temporary folder",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{standalone: "yes"},
	}
	console := cmd.Flags().Bool("console", false, "stay up afterwards, with calls to approve in the console")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return demo(cmd.Context(), *console) }
	return cmd
}

func demo(ctx context.Context, console bool) (err error) {
	config := settings.New()
	config.Listen, config.AdminListen = "127.0.0.1:0", ""
	if config.DataDir, err = os.MkdirTemp("", "guardian-demo-"); err != nil {
		return err
	}
	defer os.RemoveAll(config.DataDir)
	if console {
		if err := openShop(config); err != nil {
			return err
		}
	}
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
	asked, err := play(ctx, client, acs.ClientHello{}, script())
	if err != nil {
		return err
	}
	if console {
		more, err := playShop(ctx, s)
		if err != nil {
			return err
		}
		asked = append(asked, more...)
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
	if console {
		return stayUp(ctx, s, asked)
	}
	say("Next: `guardian demo --console` lets you answer the asks in a browser.")
	say("Or run `guardian serve`, then `guardian send --tool Bash --arg command=ls`.")
	return nil
}

// A take is a scene in its session, with the approval that it waits for, if any.
type take struct {
	scene
	session  *acs.Session
	approval string
}

// play runs scenes in a new session, and returns those that were asked about.
func play(ctx context.Context, client *acs.Client, offer acs.ClientHello, scenes []scene) (asked []take, err error) {
	session, err := client.Open(ctx, "", offer)
	if err != nil {
		return nil, err
	}
	last := ""
	for _, scene := range scenes {
		if scene.answersLast {
			scene.payload["request_id_ref"] = last
		}
		t := take{scene: scene, session: session}
		result, err := t.send(ctx)
		if err != nil {
			return nil, err
		}
		t.show(result)
		if last = result.RequestID; t.approval != "" {
			asked = append(asked, t)
		}
	}
	return asked, nil
}

func (t *take) send(ctx context.Context) (acs.Result, error) {
	result, err := t.session.Step(ctx, t.hook, t.payload)
	if err != nil {
		return result, fmt.Errorf("%s: %w", t.title, err)
	}
	if t.approval = ""; result.Decision == acs.Ask {
		t.approval = result.PolicyData.Get("approval", "id").Text()
	}
	return result, nil
}

func (s scene) show(result acs.Result) {
	say("")
	say("> %s", s.title)
	printResult(result)
}
