package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/bom"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func auditVerifyCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [--file EXPORT] [--checkpoint FILE] [--keys FILE]",
		Short: "Check the store, or an export with no store",
		Long: `Check the store, or an export with no store: both hash chains of every session,
and each record's place in the signed tree. Only a checkpoint that was kept
elsewhere shows that nothing was cut off or rewritten.`,
		Args: cobra.NoArgs,
	}
	file := cmd.Flags().String("file", "", "check this `export`, or - for standard input")
	checkpoint := cmd.Flags().String("checkpoint", "", "a `file` from \"guardian audit checkpoint\" that the log must agree with")
	keys := cmd.Flags().String("keys", "", "the Guardian's public keys, in a `file` from GET /keys (default: those in the data folder)")
	complete := cmd.Flags().Bool("complete", false, "fail unless the log is proven to hold every record of the checkpoint")
	require := cmd.Flags().String("require", "", "fail unless this `algorithm` signed the checkpoint too, such as "+acs.SLHDSA128s)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *require != "" && *checkpoint == "" {
			return usagef("--require needs --checkpoint")
		}
		v, err := verifier(config, *checkpoint, *keys)
		if err != nil {
			return badInput(err)
		}
		v.Complete, v.Require = *complete, keyring.Algorithm(*require)
		var report *audit.Report
		show, done := progress()
		if v.Progress = show; *file != "" {
			report, err = verifyFile(cmd.Context(), v, *file)
		} else {
			err = withStore(config, func(ctx context.Context, s *store.Store, _ []string) (err error) {
				report, err = v.Store(ctx, s)
				return err
			})(cmd, args)
		}
		if done(); err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(report)
		} else {
			printReport(report)
			printProof(report)
		}
		return verdict(report.OK, err)
	}
	return cmd
}

func verifier(config *settings.Settings, checkpoint, keys string) (v audit.Verifier, err error) {
	if checkpoint != "" {
		if v.Checkpoint, err = readCheckpoint(checkpoint); err != nil {
			return v, err
		}
	}
	if v.Keys, err = guardianKeys(config, keys); errors.Is(err, keyring.ErrNoIdentity) {
		if checkpoint == "" {
			return v, nil
		}
		err = errors.New("there are no public keys to check the checkpoint with; give --keys, with a file from GET /keys or `guardian keys public`")
	}
	return v, err
}

// guardianKeys reads public keys from a file or, with no path, the data folder.
func guardianKeys(config *settings.Settings, path string) (*acs.KeySet, error) {
	if path == "" {
		own, err := config.Keys().Identity()
		if err != nil {
			return nil, err
		}
		return own.KeySet(), nil
	}
	return readSmall(path, acs.ParseKeySet)
}

func readCheckpoint(path string) ([]byte, error) {
	return readSmall(path, func(note []byte) ([]byte, error) {
		// Mail, editors and shells change line ends, which a note cannot hold otherwise.
		note = append(bytes.TrimSpace(bytes.ReplaceAll(note, []byte("\r\n"), []byte("\n"))), '\n')
		_, err := auditchain.ParseCheckpoint(note)
		return note, err
	})
}

func readSmall[T any](path string, parse func([]byte) (T, error)) (v T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return v, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, 16<<20))
	if err != nil {
		return v, err
	}
	if v, err = parse(bom.Trim(data)); err != nil {
		return v, fmt.Errorf("%s: %w", path, err)
	}
	return v, nil
}

// openInput opens a file, or standard input for "-".
func openInput(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(path)
}

func verifyFile(ctx context.Context, v audit.Verifier, path string) (*audit.Report, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, badInput(err)
	}
	defer file.Close()
	report, err := v.Export(ctx, file)
	if err != nil {
		return nil, usagef("%s: %w", path, err)
	}
	return report, nil
}

func printReport(report *audit.Report) {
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
		say("%s the checkpoint of %s by %s (%s)", claim, count(c.Size, "record"), c.Origin, strings.Join(report.Signatures, ", "))
	}
	for _, limit := range report.Unproven {
		say("note: %s", limit)
	}
}
