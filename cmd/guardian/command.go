package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/input"
)

// verb returns a command that takes exactly n arguments.
func verb(use string, n int, short string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(n)}
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	cmd.AddCommand(commands...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			fmt.Fprint(os.Stderr, cmd.Short, "\n\n", cmd.UsageString())
			return exitStatus(exitUsage)
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return input.Errorf("unknown command %q; did you mean `%s %s`?", args[0], cmd.CommandPath(), near[0])
		}
		return input.Errorf("unknown command %q; see `%s --help`", args[0], cmd.CommandPath())
	}
	return cmd
}

const noSettings = "no-settings"

// standalone marks a command that needs no settings, or that resolves them itself.
func standalone(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations = map[string]string{noSettings: "yes"}
	return cmd
}

type runFunc = func(*cobra.Command, []string) error

// An action is the body of a verb that works on a T, such as a store.
type action[T any] = func(ctx context.Context, on T, args []string) error

// withStore runs a verb on the store that serve made.
func withStore(config *settings.Settings, run action[*store.Store]) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		s, err := store.Open(cmd.Context(), config.Store())
		if errors.Is(err, fs.ErrNotExist) {
			return input.Invalid(err)
		}
		if err != nil {
			return err
		}
		defer s.Close()
		return run(cmd.Context(), s, args)
	}
}

// withMigratedStore runs a verb on the store, which it first creates or migrates.
func withMigratedStore(config *settings.Settings, run action[*store.Store]) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		s, err := store.Create(cmd.Context(), config.Store())
		if err != nil {
			return err
		}
		return cmp.Or(run(cmd.Context(), s, args), s.Close())
	}
}

// misuse returns the error for a command line that cmd cannot take.
func misuse(cmd *cobra.Command, problem string) error {
	return input.Errorf("%s\nusage: %s\nsee `%s --help`", problem, cmd.UseLine(), cmd.CommandPath())
}

func badFlag(cmd *cobra.Command, err error) error { return misuse(cmd, err.Error()) }

// badArguments says why cmd has refused the number of its arguments.
func badArguments(cmd *cobra.Command) error {
	args := cmd.Flags().Args()
	for n, arg := range slices.Backward(args) {
		if cmd.ValidateArgs(args[:n]) == nil {
			return misuse(cmd, fmt.Sprintf("the argument %q is one too many", arg))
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
		empty := f.Value.Type() == "string" && f.Value.String() == ""
		if empty && f.Name != "reason" && exempt.Lookup(f.Name) == nil {
			err = input.Errorf("--%s is empty; give it a value, or leave it out", f.Name)
		}
	})
	return err
}
