package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func auditExportCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "export", Short: "Write records and their proofs as JSON Lines", Args: cobra.NoArgs}
	var export audit.Export
	selection := selectionFlags(cmd)
	cmd.Flags().StringVar(&export.RequestID, "request", "", "only the record of this request `id`: the proof of one decision")
	cmd.Flags().BoolVar(&export.NoPayloads, "no-payloads", false, "leave out what the agents sent")
	checkpoint := cmd.Flags().String("checkpoint", "", "prove the records against the checkpoint in this `file`, and leave out newer ones")
	jsonFlag(cmd) // an export is always JSON
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, _ []string) (err error) {
		if *checkpoint != "" {
			export.Checkpoint, err = readCheckpoint(*checkpoint)
			err = badInput(err)
		} else {
			export.Unsealed, err = sealOrWait(ctx, config, s)
		}
		if err != nil {
			return err
		}
		out, done := io.Writer(os.Stdout), func() {}
		if export.Selection = *selection; isTerminal(os.Stdout) {
			out = new(inertLines)
		} else {
			export.Progress, done = progress()
		}
		n, err := export.Write(ctx, s, out)
		if done(); err == nil && n == 0 && (selection.Session != "" || export.RequestID != "") {
			return errors.New("no record matches; see `guardian audit tail`")
		}
		return err
	})
	return cmd
}

// sealOrWait has every record sealed, and reports whether some still are not.
// An auditor can neither sign nor write, and so must wait for a server.
func sealOrWait(ctx context.Context, config *settings.Settings, s *store.Store) (unsealed bool, err error) {
	own, cause := config.Keys().Identity()
	if cause == nil {
		if _, cause = audit.Seal(ctx, s, own); cause == nil {
			return false, nil
		}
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
	cmd := &cobra.Command{
		Use: "checkpoint", Short: "Seal the log now, and print a signed checkpoint to keep elsewhere", Args: cobra.NoArgs,
	}
	config.Bind(cmd.Flags(), "checkpoint-dir")
	asJSON := jsonFlag(cmd)
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, _ []string) error {
		own, err := config.Keys().Identity()
		if err != nil {
			return badInput(err)
		}
		c, signed, err := checkpointNow(ctx, s, own)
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

// checkpointNow adds SLH-DSA, which is too slow for every seal but rests on
// nothing but a hash, as suits what may be kept for decades.
func checkpointNow(ctx context.Context, s *store.Store, own keyring.Identity) (c auditchain.Checkpoint, signed []byte, err error) {
	signing, err := own.Current(time.Now())
	if err == nil {
		signed, err = audit.Seal(ctx, s, own)
	}
	if err == nil {
		c, err = auditchain.ParseCheckpoint(signed)
	}
	if err == nil {
		signed, err = signing.SignCheckpoint(c, acs.SLHDSA128s)
	}
	return c, signed, err
}
