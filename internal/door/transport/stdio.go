package transport

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/text/bom"
	"github.com/guardian/guardian/pkg/acs"
)

// readAhead is how many messages may wait while one is being answered.
const readAhead = 8

// Stdio answers messages with Content-Length framing, in order, until in ends
// or ctx does. It returns once those that it has read are answered.
func Stdio(ctx context.Context, g *guardian.Guardian, in io.Reader, out io.Writer) error {
	pipes := struct {
		io.ReadCloser
		io.Writer
	}{io.NopCloser(in), out}
	stream := jsonrpc2.NewBufferedStream(pipes, frameCodec{g})
	frames, done := make(chan frame, readAhead), make(chan struct{})
	defer close(done)
	go readFrames(stream, frames, done)

	answer := func(f frame) error {
		if errors.Is(f.end, io.EOF) {
			return f.end
		}
		return errors.Join(stream.WriteObject(f.answer(ctx, g)), f.end)
	}
	var err error
	for err == nil && ctx.Err() == nil {
		select {
		case f := <-frames:
			err = answer(f)
		case <-ctx.Done():
		}
	}
	// Only the frames that wait now are answered, or a client could keep the server running.
	for waiting := len(frames); err == nil && waiting > 0; waiting-- {
		err = answer(<-frames)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// readFrames sends frames until the stream ends or done is closed.
func readFrames(stream jsonrpc2.ObjectStream, frames chan<- frame, done <-chan struct{}) {
	for ended := false; !ended; {
		var f frame
		err := stream.ReadObject(&f)
		f.arrived, f.end, ended = time.Now(), err, err != nil
		select {
		case frames <- f:
		case <-done:
			return
		}
	}
}

// A frame is a message, or the reason why there is none.
type frame struct {
	body    []byte // It is only an excerpt if the message is too large.
	arrived time.Time
	refusal *acs.Error
	end     error // If it is set, nothing can be read after this frame.
}

func (f frame) answer(ctx context.Context, g *guardian.Guardian) []byte {
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), f.arrived.Add(guardian.Deadline))
	defer cancel()
	switch {
	case f.refusal != nil:
		return g.Unreadable(ctx, f.refusal, f.body)
	case f.end != nil:
		return g.Unreadable(ctx, acs.Errorf(acs.CodeInvalidRequest, "bad_framing", "%v", f.end), f.body)
	}
	return g.Handle(guardian.Via(ctx, "stdio"), f.body)
}

// A frameCodec is a [jsonrpc2.ObjectCodec] that reads a *frame and writes a []byte, so that
// signed bytes pass unchanged. The library's own codecs and its Conn would encode them anew,
// and hang up on a batch or on bad JSON.
type frameCodec struct{ guardian *guardian.Guardian }

func (frameCodec) WriteObject(out io.Writer, v any) error {
	body := v.([]byte)
	_, err := fmt.Fprintf(out, "Content-Length: %d\r\n\r\n%s", len(body), body)
	return err
}

func (c frameCodec) ReadObject(in *bufio.Reader, v any) error {
	f := v.(*frame)
	size, err := readHeader(in)
	if err != nil {
		return err
	}
	if size > int64(c.guardian.MaxBytes()) {
		var seen excerpt
		_, err = io.CopyN(&seen, in, size)
		f.body, f.refusal = seen.ends, c.guardian.TooLarge()
	} else {
		f.body = make([]byte, size)
		_, err = io.ReadFull(in, f.body)
	}
	if err != nil {
		return errFraming
	}
	return nil
}

// errFraming ends the stream, since the next message cannot be found.
var errFraming = errors.New("each message on standard input must be `Content-Length: N`, a blank line, and N bytes")

// readHeader returns the size of the next message. It returns io.EOF only between messages.
func readHeader(in *bufio.Reader) (size int64, err error) {
	const maxLines = 32
	size = -1
	for lines := 0; lines < maxLines; {
		raw, err := in.ReadSlice('\n')
		line := strings.TrimSpace(string(bom.Trim(raw)))
		name, value, isHeader := strings.Cut(line, ":")
		switch {
		case errors.Is(err, io.EOF) && lines == 0 && line == "":
			return 0, io.EOF
		case err != nil:
			return 0, errFraming
		case line == "" && lines == 0:
			continue
		case line == "" && size >= 0:
			return size, nil
		case !isHeader || strings.ContainsAny(name, "{["):
			return 0, errFraming
		case strings.EqualFold(name, "Content-Length"):
			n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 63)
			if err != nil || size >= 0 {
				return 0, errFraming
			}
			size = int64(n)
		}
		lines++
	}
	return 0, errFraming
}
