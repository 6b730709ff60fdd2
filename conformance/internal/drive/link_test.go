//go:build unix

package drive

import (
	"context"
	"errors"
	"testing"
)

func TestStdioGivesUpOnASilentCommand(t *testing.T) {
	link := &Stdio{Command: []string{"sh", "-c", "while read -r line; do :; done"}}
	defer link.Stop()
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, answer, err := link.Send(ctx, []byte("{}")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %q and %v", answer, err)
	}

	// The next message starts the command anew.
	link.Command = []string{"cat"}
	if _, answer, err := link.Send(t.Context(), []byte("{}")); string(answer) != "{}" {
		t.Errorf("got %q and %v", answer, err)
	}
}
