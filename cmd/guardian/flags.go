package main

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/yamlfile"
)

// The kinds of flag that verbs share, so that each has one syntax everywhere.

// selectionFlags returns the sessions that the flags of cmd will pick.
func selectionFlags(cmd *cobra.Command) *store.Selection {
	s, f := new(store.Selection), cmd.Flags()
	f.StringVar(&s.Session, "session", "", "only the session of this `id`")
	f.Func("since", "only from this `time`: 2030-01-07, 2030-01-07T12:00:00Z, or so long ago, as in 90m or 7d", timeFlag(&s.Since))
	f.Func("until", "only before this `time`", timeFlag(&s.Until))
	return s
}

func timeFlag(t *time.Time) func(string) error {
	return func(text string) (err error) {
		if ago, err := yamlfile.ParseDuration(text); err == nil {
			*t = time.Now().Add(-ago)
			return nil
		}
		for _, layout := range []string{time.RFC3339, time.DateOnly} {
			if *t, err = time.Parse(layout, text); err == nil {
				return nil
			}
		}
		return errors.New("it must be a date, an RFC 3339 time, or a length of time such as 90m or 7d")
	}
}

// durationFlag returns the length of time that a flag of cmd will give. It is above zero.
func durationFlag(cmd *cobra.Command, name, initial, usage string) *time.Duration {
	return lengthFlag(cmd, name, initial, usage, time.Nanosecond, "it must be a length of time above zero, such as 10s, 90m or 7d")
}

// delayFlag is durationFlag for a length of time that may be zero.
func delayFlag(cmd *cobra.Command, name, initial, usage string) *time.Duration {
	return lengthFlag(cmd, name, initial, usage, 0, "it must be a length of time, such as 0s, 90m or 7d")
}

func lengthFlag(cmd *cobra.Command, name, initial, usage string, least time.Duration, remedy string) *time.Duration {
	d := new(time.Duration)
	parsedFlag(cmd, name, initial, usage, func(text string) (err error) {
		if *d, err = yamlfile.ParseDuration(text); err != nil || *d < least {
			return errors.New(remedy)
		}
		return nil
	})
	return d
}

// choiceFlag returns the choice that a flag of cmd will make. The usage gets their list.
func choiceFlag[T ~string](cmd *cobra.Command, name string, initial T, usage string, choices []T) *T {
	choice := new(T)
	parsedFlag(cmd, name, string(initial), usage+": "+oneOf(choices), func(text string) error {
		if *choice = T(strings.ToLower(text)); !slices.Contains(choices, *choice) {
			return errors.New("it must be " + oneOf(choices))
		}
		return nil
	})
	return choice
}

// parsedFlag defines a flag whose default, if it has one, is written as a user would write it.
func parsedFlag(cmd *cobra.Command, name, initial, usage string, set func(string) error) {
	cmd.Flags().Func(name, usage, set)
	if cmd.Flags().Lookup(name).DefValue = initial; initial != "" {
		if err := set(initial); err != nil {
			panic(err)
		}
	}
}

// oneOf lists two or more choices, as in "a, b or c".
func oneOf[T ~string](choices []T) string {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
