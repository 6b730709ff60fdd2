package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/audit"
	"github.com/guardian/guardian/internal/inert"
	"github.com/guardian/guardian/internal/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

func auditCommand(config *settings.Settings) *cobra.Command {
	return group("audit", "Read and check the log", auditVerifyCommand(config), auditTailCommand(config))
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

func auditVerifyCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "verify", Short: "Recompute both hash chains of every session", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, _ []string) error {
		show, done := progress()
		report, err := audit.Verify(ctx, s, show)
		if done(); err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(report)
		} else {
			printReport(report)
		}
		return verdict(report.OK, err)
	})
	return cmd
}

func printReport(report *audit.Report) {
	for _, fault := range report.Faults {
		say("broken: %v", fault)
	}
	if report.OK {
		say("ok: %s in %s; every chain is whole", count(report.Records, "record"), count(report.Sessions, "session"))
	}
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
				fmt.Println(inert.JSON(string(row.Receipt)))
			} else {
				printRecord(row.Record)
			}
		}
		return nil
	})
	return cmd
}

func printRecord(record auditchain.Record) {
	r, err := auditchain.ParseReceipt(record.Receipt)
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
