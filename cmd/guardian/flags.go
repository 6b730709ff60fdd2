package main

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/server/connect"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/yamlfile"
)

// This file defines the flags that verbs share, so that each has one syntax everywhere.

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

// urlFlag returns the Guardian that a flag of cmd will name.
func urlFlag(cmd *cobra.Command, config *settings.Settings) *connect.Target {
	to := &connect.Target{Settings: config}
	cmd.Flags().StringVar(&to.URL, "url", "",
		"the Guardian's `URL` (default: ACS_GUARDIAN_URL, else the data folder's Guardian)")
	return to
}

// clientFlags is urlFlag for a verb that signs, and so also takes a key.
func clientFlags(cmd *cobra.Command, config *settings.Settings) *connect.Target {
	to := urlFlag(cmd, config)
	cmd.Flags().StringVar(&to.KeyID, "key", "", "sign with the key of this `id` from the data folder")
	return to
}

const timeHelp = "`time`: 2030-01-07, 2030-01-07T12:00:00Z, or so long"

// selectionFlags returns the sessions that the flags of cmd will pick.
func selectionFlags(cmd *cobra.Command) *store.Selection {
	s, f := new(store.Selection), cmd.Flags()
	f.StringVar(&s.Session, "session", "", "only the session of this `id`")
	f.Func("since", "only from this "+timeHelp+" ago, as in 90m or 7d", pastTime(&s.Since))
	f.Func("until", "only before this `time`", pastTime(&s.Until))
	return s
}

// pastTime returns a parser of a date, a time, or a length of time before now.
func pastTime(t *time.Time) func(string) error {
	return func(text string) error {
		if ago, err := yamlfile.ParseDuration(text); err == nil {
			*t = time.Now().Add(-ago)
			return nil
		}
		for _, layout := range []string{time.RFC3339, time.DateOnly} {
			if parsed, err := time.Parse(layout, text); err == nil {
				*t = parsed
				return nil
			}
		}
		return errors.New("it must be a date, an RFC 3339 time, or a length of time such as 90m or 7d")
	}
}

// futureTime is pastTime for whole seconds, with lengths of time counted forwards.
func futureTime(t *time.Time) func(string) error {
	return func(text string) error {
		wait, err := yamlfile.ParseDuration(text)
		*t = time.Now().Add(wait)
		if err != nil {
			err = pastTime(t)(text)
		}
		*t = t.UTC().Truncate(time.Second)
		return err
	}
}

// durationFlag has a flag of cmd set d to a length of time above zero.
func durationFlag(cmd *cobra.Command, d *time.Duration, name, initial, usage string) {
	parsedFlag(cmd, name, initial, usage, func(text string) (err error) {
		*d, err = yamlfile.ParseDuration(text)
		if err != nil || *d <= 0 {
			return errors.New("it must be a length of time above zero, such as 10s, 90m or 7d")
		}
		return nil
	})
}

// delayFlag is durationFlag for a length of time that may be zero.
func delayFlag(cmd *cobra.Command, d *time.Duration, name, initial, usage string) {
	parsedFlag(cmd, name, initial, usage, func(text string) (err error) {
		*d, err = yamlfile.ParseDuration(text)
		if err != nil || *d < 0 {
			return errors.New("it must be a length of time, such as 0s, 90m or 7d")
		}
		return nil
	})
}

// choiceFlag returns the choice that a flag of cmd will make. The usage gets their list.
func choiceFlag[T ~string](cmd *cobra.Command, name string, initial T, usage string, choices []T) *T {
	choice := new(T)
	parsedFlag(cmd, name, string(initial), usage+": "+oneOf(choices), func(text string) error {
		*choice = T(strings.ToLower(text))
		if !slices.Contains(choices, *choice) {
			return errors.New("it must be " + oneOf(choices))
		}
		return nil
	})
	return choice
}

// parsedFlag defines a flag whose default, if it has one, is written as a user would write it.
func parsedFlag(cmd *cobra.Command, name, initial, usage string, set func(string) error) {
	cmd.Flags().Func(name, usage, set)
	cmd.Flags().Lookup(name).DefValue = initial
	if err := set(initial); err != nil && initial != "" {
		panic(err)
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
