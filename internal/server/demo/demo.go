// Package demo runs a Guardian and scripted agents in a temporary folder.
package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/server"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
)

// A Demo tells its story through three functions.
type Demo struct {
	// Console adds two agents, and keeps the Guardian up so that a person can answer them.
	Console bool

	Say        func(format string, args ...any)
	ShowResult func(acs.Result)
	ShowReport func(*audit.Report)

	server  *server.Server
	waiting []*sentStep // waiting holds the steps that were answered with an ask.
}

// Run plays the demo, and removes its data at the end.
func (d *Demo) Run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "guardian-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	config := settings.New()
	config.DataDir, config.Listen, config.AdminListen = dir, "127.0.0.1:0", ""
	if d.Console {
		file := filepath.Join(dir, "shop.yaml")
		config.AdminListen, config.Policy = "127.0.0.1:0", append(config.Policy, file)
		if err := os.WriteFile(file, []byte(shopPolicy), 0o600); err != nil {
			return err
		}
	}
	d.server, err = server.Open(ctx, config, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- d.server.Run(ctx, nil, nil) }()
	err = d.tell(ctx)
	stop()
	return errors.Join(err, <-stopped, d.server.Close())
}

func (d *Demo) tell(ctx context.Context) error {
	d.Say("A Guardian with the default policy listens at %s.", d.server.URL())
	d.Say("An agent asks it before each step. Nothing below is really run.")
	if err := d.play(ctx, codingAgent()); err != nil {
		return err
	}
	if d.Console {
		d.Say("")
		d.Say("Two more agents work under the shop's own rules.")
		if err := errors.Join(d.play(ctx, supportAgent()), d.play(ctx, billingAgent())); err != nil {
			return err
		}
	}

	d.Say("")
	d.Say("Each answer was signed, and was stored before it was sent. Verifying the log:")
	report, err := audit.Verifier{}.Store(ctx, d.server.Store)
	if err != nil {
		return err
	}
	d.ShowReport(report)
	if !report.OK {
		return errors.New("the demo's log does not verify")
	}
	if d.Console {
		return d.awaitAnswers(ctx)
	}
	d.Say("Next: `guardian demo --console` lets you answer the asks in a browser.")
	d.Say("Or run `guardian serve`, then `guardian send --tool Bash --arg command=ls`.")
	return nil
}

// A sentStep is a step in its session.
type sentStep struct {
	step
	session  *acs.Session
	approval string // approval is the id of the one that it waits for, if any.
}

func (s *sentStep) send(ctx context.Context) (acs.Result, error) {
	result, err := s.session.Step(ctx, s.hook, s.payload)
	if err != nil {
		return result, fmt.Errorf("%s: %w", s.title, err)
	}
	s.approval = ""
	if result.Decision == acs.Ask {
		s.approval = result.PolicyData.Get("approval", "id").Text()
	}
	return result, nil
}

// play sends an agent's steps in a new session.
func (d *Demo) play(ctx context.Context, a agent) error {
	client := &acs.Client{URL: d.server.URL(), Key: d.server.FirstKey.Wire(), AgentID: a.id, Metadata: a.metadata}
	session, err := client.Open(ctx, "", a.offer)
	if err != nil {
		return err
	}
	var result acs.Result
	for _, step := range a.steps {
		if step.answersLast {
			step.payload["request_id_ref"] = result.RequestID
		}
		sent := &sentStep{step: step, session: session}
		result, err = sent.send(ctx)
		if err != nil {
			return err
		}
		d.show(step, result)
		if sent.approval != "" {
			d.waiting = append(d.waiting, sent)
		}
	}
	return nil
}

func (d *Demo) show(s step, result acs.Result) {
	d.Say("")
	d.Say("> %s", s.title)
	d.ShowResult(result)
}

// awaitAnswers serves until ctx ends. Each waiting agent sends its call again when a
// person has answered.
func (d *Demo) awaitAnswers(ctx context.Context) error {
	text, err := token.Issue(ctx, d.server.Store, "demo", token.Approver, 24*time.Hour)
	if err != nil {
		return err
	}
	d.Say("")
	d.Say("%d calls wait for you. Open the console, and sign in with the token:", len(d.waiting))
	d.Say("")
	d.Say("  %s", d.server.AdminURL())
	d.Say("  %s", text)
	d.Say("")
	d.Say("The agents go on here as you answer. Ctrl-C ends the demo and removes its data.")
	for ; ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		for _, s := range d.waiting {
			if err := d.resume(ctx, s); err != nil && ctx.Err() == nil {
				return err
			}
		}
	}
	return nil
}

// resume sends a step again if its approval is no longer pending.
func (d *Demo) resume(ctx context.Context, s *sentStep) error {
	a, err := d.server.Store.Approval(ctx, s.approval, time.Now())
	if a == nil || a.State == store.Pending {
		return err
	}
	result, err := s.send(ctx)
	if err != nil {
		return err
	}
	if a.State == store.Expired {
		_, err = s.send(ctx) // the first was denied, and this one asks anew
		return err
	}
	d.show(s.step, result)
	return nil
}
