package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/guardian/guardian/internal/server/settings"
)

// misuse is the error for a command line that cmd cannot take.
func misuse(cmd *cobra.Command, format string, args ...any) error {
	return usagef("%w\nusage: %s\nsee `%s --help`", fmt.Errorf(format, args...), cmd.UseLine(), cmd.CommandPath())
}

func badFlag(cmd *cobra.Command, err error) error { return misuse(cmd, "%w", err) }

// badArguments says why cmd has refused the number of its arguments.
func badArguments(cmd *cobra.Command) error {
	args := cmd.Flags().Args()
	for n, arg := range slices.Backward(args) {
		if cmd.ValidateArgs(args[:n]) == nil {
			return misuse(cmd, "the argument %q is one too many", arg)
		}
	}
	return misuse(cmd, "an argument is missing")
}

// refuseEmpty keeps an unset shell variable from weakening a check or widening a
// selection. Settings have their own rules, and a reason may be blank.
func refuseEmpty(cmd *cobra.Command, config *settings.Settings, args []string) (err error) {
	if cmd.ArgsLenAtDash() < 0 && slices.Contains(args, "") {
		return misuse(cmd, "an argument is empty")
	}
	var exempt pflag.FlagSet
	config.Bind(&exempt)
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Value.Type() == "string" && f.Value.String() == "" && f.Name != "reason" && exempt.Lookup(f.Name) == nil {
			err = usagef("--%s is empty; give it a value, or leave it out", f.Name)
		}
	})
	return err
}
