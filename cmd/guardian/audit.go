package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/user"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func auditCommand(config *settings.Settings) *cobra.Command {
	return group("audit", "Read and check the log",
		auditVerifyCommand(config), auditExportCommand(config), auditCheckpointCommand(config),
		auditTailCommand(config), auditShowCommand(config), auditPruneCommand(config))
}

// withStore runs a verb on the store that serve made.
func withStore(config *settings.Settings, run func(ctx context.Context, s *store.Store, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := store.Open(cmd.Context(), config.Store())
		if errors.Is(err, fs.ErrNotExist) {
			return badInput(err)
		} else if err != nil {
			return err
		}
		defer s.Close()
		return run(cmd.Context(), s, args)
	}
}

func auditShowCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "show SESSION", Short: "Print one session, with the reason for each decision", Args: cobra.ExactArgs(1)}
	payloads := cmd.Flags().Bool("payloads", false, "print what the agent sent, too")
	asJSON := jsonFlag(cmd)
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, args []string) error {
		head, whole := auditchain.Head{SessionID: args[0]}, true
		for row, err := range s.Extract(ctx, store.Query{Selection: store.Selection{Session: args[0]}}) {
			if err != nil {
				return err
			}
			if _, err := head.Check(row.Record); err != nil && whole {
				note("broken: %v", err)
				whole = false
			}
			if head = head.Advance(row.Record); !*payloads {
				row.Payload = nil
			}
			showRecord(row.Record, *asJSON)
		}
		if head.Seq == 0 {
			return fmt.Errorf("there is no session %q; see `guardian audit tail`", args[0])
		}
		return verdict(whole, nil)
	})
	return cmd
}

func showRecord(record auditchain.Record, asJSON bool) {
	if asJSON {
		payload, _ := acs.Parse(record.Payload) // damage has been reported
		fmt.Println(inert.JSON(record.JSON().With("payload", payload).String()))
		return
	}
	printRecord(record)
	if r, err := record.Read(); err == nil {
		if r.Reasoning != "" {
			say("    %s", r.Reasoning)
		}
		for _, finding := range r.Findings {
			say("    finding: %s", strings.TrimSpace(finding.Code+" "+finding.Detail))
		}
	}
	if record.Payload != nil {
		say("    %s", record.Payload)
	}
}

func auditPruneCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "prune (--before TIME | --session ID)", Short: "Erase payloads and targets; receipts stay, and the log still verifies", Args: cobra.NoArgs}
	var which store.Selection
	cmd.Flags().Func("before", "those stored before this `time`: 2030-01-07, 2030-01-07T12:00:00Z, or so long ago, as in 90d", timeFlag(&which.Until))
	cmd.Flags().StringVar(&which.Session, "session", "", "those of the session of this `id`")
	asJSON := jsonFlag(cmd)
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, _ []string) error {
		if which.Session == "" && which.Until.IsZero() {
			return usagef("say what to erase, with --before TIME or --session ID")
		}
		// The record comes first, so that no erasure goes without one.
		if now := time.Now(); which.Until.IsZero() || which.Until.After(now) {
			which.Until = now
		}
		if err := noteAction(ctx, s, "audit/prune", which.Session, "erasing payloads stored before "+which.Until.UTC().Format(time.RFC3339Nano)); err != nil {
			return err
		}
		show, done := progress()
		erased, err := s.Erase(ctx, which, show)
		if done(); err != nil {
			return fmt.Errorf("stopped after %s: %w", count(erased, "payload"), err)
		}
		if *asJSON {
			return printJSON(map[string]int64{"erased": erased})
		}
		say("erased %s", count(erased, "payload"))
		return nil
	})
	return cmd
}

// noteAction puts what an operator does in the log, under the account's name.
func noteAction(ctx context.Context, s *store.Store, action, target, what string, writes ...store.Write) error {
	receipt := auditchain.Receipt{Kind: auditchain.KindOperator, Method: action, Target: target, Reasoning: what}
	if account, err := user.Current(); err == nil {
		receipt.UserID = account.Username
	}
	if err := audit.Note(ctx, s, audit.Operators, receipt, writes...); err != nil {
		return err
	}
	return s.Recovery.LeaveMark(ctx)
}

func auditTailCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "tail", Short: "Print the last records, and follow new ones", Args: cobra.NoArgs}
	n := cmd.Flags().UintP("lines", "n", 20, "start with this `number` of records")
	follow := cmd.Flags().BoolP("follow", "f", true, "wait for more; --follow=false stops")
	asJSON := jsonFlag(cmd)
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, _ []string) error {
		for row, err := range audit.Tail(ctx, s, int(min(*n, 1<<30)), *follow) {
			if err != nil {
				return err
			}
			if *asJSON {
				fmt.Println(inert.JSON(cmp.Or(row.JSON().String(), string(row.Receipt))))
			} else {
				printRecord(row.Record)
			}
		}
		return nil
	})
	return cmd
}

func printRecord(record auditchain.Record) {
	r, err := record.Read()
	if err != nil {
		say("%s #%d cannot be read; run `guardian audit verify`", record.SessionID, record.Seq)
		return
	}
	line := []string{cmp.Or(string(r.Hook), r.Method), r.Tool, r.Target}
	if len(r.ReasonCodes) > 0 {
		line = append(line, "["+strings.Join(r.ReasonCodes, ", ")+"]")
	}
	if r.ShadowDecision != "" {
		line = append(line, "(shadow: "+string(r.ShadowDecision)+")")
	}
	say("%s  %-7s %s #%d  %s  %s", r.Time.Format(time.RFC3339), cmp.Or(string(r.Decision), string(r.Kind)),
		r.SessionID, r.Seq, r.AgentID, strings.Join(strings.Fields(strings.Join(line, " ")), " "))
}
