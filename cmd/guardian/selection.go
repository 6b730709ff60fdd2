package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/yamlfile"
)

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
