package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func auditCommand(config *settings.Settings) *cobra.Command {
	return group("audit", "Read and check the log",
		auditVerifyCommand(config), auditExportCommand(config), auditCheckpointCommand(config),
		auditTailCommand(config), auditShowCommand(config), auditPruneCommand(config))
}

func auditExportCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("export", 0, "Write records and their proofs as JSON Lines")
	var export audit.Export
	selection, f := selectionFlags(cmd), cmd.Flags()
	f.StringVar(&export.RequestID, "request", "", "only the record of this request `id`: the proof of one decision")
	f.BoolVar(&export.NoPayloads, "no-payloads", false, "leave out what the agents sent")
	checkpoint := f.String("checkpoint", "",
		"prove the records against the checkpoint in this `file`, and leave out newer ones")
	jsonFlag(cmd) // an export is always JSON
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, _ []string) (err error) {
		export.Selection = *selection
		if *checkpoint != "" {
			export.Checkpoint, err = audit.ReadCheckpoint(*checkpoint)
		} else {
			export.Unsealed, err = sealOrWait(ctx, config, s)
		}
		if err != nil {
			return err
		}
		out := io.Writer(new(inertLines))
		if !isTerminal(os.Stdout) {
			out, export.Progress = os.Stdout, showProgress
		}
		n, err := export.Write(ctx, s, out)
		clearProgress()
		if err == nil && n == 0 && (selection.Session != "" || export.RequestID != "") {
			return errors.New("no record matches; see `guardian audit tail`")
		}
		return err
	})
	return cmd
}

// sealOrWait has every record sealed, and reports whether some still are not.
// An auditor can neither sign nor write, and so must wait for a server.
func sealOrWait(ctx context.Context, config *settings.Settings, s *store.Store) (unsealed bool, err error) {
	cause := audit.SealWith(ctx, s, config.Keys())
	if cause == nil {
		return false, nil
	}
	sealed, err := audit.AwaitSeal(ctx, s, 0)
	if err == nil && !sealed {
		note("waiting for a server to seal the newest records, as this command cannot: %v", cause)
		sealed, err = audit.AwaitSeal(ctx, s, 2*config.CheckpointInterval)
	}
	if err == nil && !sealed {
		note("no server did, so they have no proof and will fail to verify; --checkpoint FILE leaves them out")
	}
	return !sealed, err
}

// inertLines writes whole lines of JSON to a terminal.
type inertLines struct{ rest []byte }

func (w *inertLines) Write(data []byte) (int, error) {
	w.rest = append(w.rest, data...)
	end := bytes.LastIndexByte(w.rest, '\n') + 1
	_, err := os.Stdout.WriteString(inert.JSON(string(w.rest[:end])))
	w.rest = w.rest[end:]
	return len(data), err
}

func auditCheckpointCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("checkpoint", 0, "Seal the log now, and print a signed checkpoint to keep elsewhere")
	config.Bind(cmd.Flags(), "checkpoint-dir")
	asJSON := jsonFlag(cmd)
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, _ []string) error {
		own, err := config.Keys().Identity()
		if err != nil {
			return input.Invalid(err)
		}
		c, signed, err := audit.LastingCheckpoint(ctx, s, own)
		if err == nil && config.CheckpointDir != "" {
			err = audit.Keep(ctx, s, config.CheckpointDir, signed)
		}
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(map[string]any{"origin": c.Origin, "size": c.Size, "root": c.Root, "note": string(signed)})
		}
		_, err = os.Stdout.Write(signed)
		return err
	})
	return cmd
}

func auditTailCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("tail", 0, "Print the last records, and follow new ones")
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
	what := fmt.Sprint(cmp.Or(string(r.Hook), r.Method), " ", r.Tool, " ", r.Target, codeList(r.ReasonCodes))
	if r.ShadowDecision != "" {
		what += " (shadow: " + string(r.ShadowDecision) + ")"
	}
	say("%s  %-7s %s #%d  %s  %s", timestamp(r.Time), cmp.Or(string(r.Decision), string(r.Kind)),
		r.SessionID, r.Seq, r.AgentID, strings.Join(strings.Fields(what), " "))
}

func auditShowCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("show SESSION", 1, "Print one session, with the reason for each decision")
	payloads, asJSON := cmd.Flags().Bool("payloads", false, "print what the agent sent, too"), jsonFlag(cmd)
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
			head = head.Advance(row.Record)
			if !*payloads {
				row.Payload = nil
			}
			printRecordInFull(row.Record, *asJSON)
		}
		if head.Seq == 0 {
			return fmt.Errorf("there is no session %q; see `guardian audit tail`", args[0])
		}
		return failUnless(whole, nil)
	})
	return cmd
}

func printRecordInFull(record auditchain.Record, asJSON bool) {
	if asJSON {
		payload, _ := acs.Parse(record.Payload) // damage has been reported
		fmt.Println(inert.JSON(record.JSON().With("payload", payload).String()))
		return
	}
	printRecord(record)
	if r, err := record.Read(); err == nil {
		sayAny("    ", r.Reasoning)
		for _, finding := range r.Findings {
			say("    finding: %s", strings.TrimSpace(finding.Code+" "+finding.Detail))
		}
	}
	sayAny("    ", string(record.Payload))
}

func auditPruneCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("prune (--before TIME | --session ID)", 0,
		"Erase payloads and targets; receipts stay, and the log still verifies")
	var which store.Selection
	cmd.Flags().Func("before", "those stored before this "+timeHelp+" ago, as in 90d", pastTime(&which.Until))
	cmd.Flags().StringVar(&which.Session, "session", "", "those of the session of this `id`")
	asJSON := jsonFlag(cmd)
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, _ []string) error {
		if which.Session == "" && which.Until.IsZero() {
			return input.Errorf("say what to erase, with --before TIME or --session ID")
		}
		erased, err := audit.Prune(ctx, s, which, showProgress)
		clearProgress()
		if err != nil {
			return fmt.Errorf("stopped after %s: %w", count(erased, "payload"), err)
		}
		result := map[string]int64{"erased": erased}
		return printAs(*asJSON, result, func() { say("erased %s", count(erased, "payload")) })
	})
	return cmd
}
