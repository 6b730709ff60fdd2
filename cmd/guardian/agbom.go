package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/decide"
	"github.com/guardian/guardian/internal/report/agbom"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/inert"
)

func agbomCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("agbom SESSION", 1, "Print what a session's agent has declared that it is made of")
	format := choiceFlag(cmd, "format", agbom.Canonical, "the `format` to print", agbom.Formats)
	jsonFlag(cmd) // both formats are JSON
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, args []string) error {
		declared, err := decide.ReadUnencrypted(ctx, s, args[0])
		switch {
		case err != nil:
			return err
		case declared == nil:
			return fmt.Errorf("there is no session %q; see `guardian audit tail`", args[0])
		case declared.Inventory.IsZero():
			return fmt.Errorf("the session %q has no inventory; "+
				"its agent must offer acs-inspect and have an agbom/snapshot allowed", args[0])
		case *format == agbom.Canonical:
			document, err := declared.Inventory.Canonical()
			if err != nil {
				return err
			}
			return printJSON(document)
		}
		var out strings.Builder
		source := agbom.Source{SessionID: args[0], Platform: declared.Terms.Platform, Version: buildInfo().Version}
		if err := declared.Inventory.WriteCycloneDX(&out, source); err != nil {
			return err
		}
		_, err = fmt.Print(inert.JSON(out.String()))
		return err
	})
	return cmd
}
