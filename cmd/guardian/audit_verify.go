package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/acs"
)

// A logSource is the log that a verb checks, and what it checks it against.
type logSource struct{ file, checkpoint, keys string }

func logFlags(cmd *cobra.Command) *logSource {
	l, f := new(logSource), cmd.Flags()
	f.StringVar(&l.file, "file", "", "check this `export`, or - for standard input")
	f.StringVar(&l.checkpoint, "checkpoint", "",
		"a `file` from \"guardian audit checkpoint\" that the log must agree with")
	f.StringVar(&l.keys, "keys", "",
		"the Guardian's public keys, in a `file` from GET /keys (default: those in the data folder)")
	return l
}

// verify checks the export, or the store if there is no export.
func (l *logSource) verify(
	cmd *cobra.Command, config *settings.Settings, v audit.Verifier,
) (report *audit.Report, err error) {
	v.Progress = showProgress
	defer clearProgress()
	if l.file == "" {
		err = withStore(config, func(ctx context.Context, s *store.Store, _ []string) (err error) {
			report, err = v.Store(ctx, s)
			return err
		})(cmd, nil)
		return report, err
	}
	file, err := input.Open(l.file)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	report, err = v.Export(cmd.Context(), file)
	if err != nil {
		return nil, input.Errorf("%s: %w", l.file, err)
	}
	return report, nil
}

func auditVerifyCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("verify [--file EXPORT] [--checkpoint FILE] [--keys FILE]", 0,
		"Check the store, or an export with no store")
	cmd.Long = cmd.Short + `: both hash chains of every session,
and each record's place in the signed tree. Only a checkpoint that was kept
elsewhere shows that nothing was cut off or rewritten.`
	log, asJSON, f := logFlags(cmd), jsonFlag(cmd), cmd.Flags()
	complete := f.Bool("complete", false, "fail unless the log is proven to hold every record of the checkpoint")
	require := f.String("require", "",
		"fail unless this `algorithm` signed the checkpoint too, such as "+acs.SLHDSA128s)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *require != "" && log.checkpoint == "" {
			return input.Errorf("--require needs --checkpoint")
		}
		v, err := audit.NewVerifier(config.Keys(), log.checkpoint, log.keys)
		if err != nil {
			return err
		}
		v.Complete, v.Require = *complete, keyring.Algorithm(*require)
		report, err := log.verify(cmd, config, v)
		if err != nil {
			return err
		}
		return failUnless(report.OK, printAs(*asJSON, report, func() {
			printChains(report)
			printProof(report)
		}))
	}
	return cmd
}

func printChains(report *audit.Report) {
	for _, fault := range report.Faults {
		say("broken: %v", fault)
	}
	if report.OK {
		say("ok: %s in %s; every chain is whole", count(report.Records, "record"), count(report.Sessions, "session"))
	}
}

func printProof(report *audit.Report) {
	if c := report.Checkpoint; report.OK && c != nil {
		claim := "complete: the log holds all of"
		if !report.Complete {
			claim = "included: each record is in"
		}
		signatures := strings.Join(report.Signatures, ", ")
		say("%s the checkpoint of %s by %s (%s)", claim, count(c.Size, "record"), c.Origin, signatures)
	}
	sayAny("note: ", report.Unproven...)
}
