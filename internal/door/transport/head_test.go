package transport

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"slices"
	"testing"
)

// What common clients send.
var plainHeads = []string{
	"POST /acs HTTP/1.1\r\nHost: 127.0.0.1:8787\r\nUser-Agent: curl/8\r\nAccept: */*\r\nContent-Length: 12\r\n\r\n",
	"POST / HTTP/1.1\r\nhost: [::1]\r\nconnection: keep-alive\r\ncontent-length:0\r\ntraceparent: 00-1-2-01\r\n\r\n",
	"POST /acs/ HTTP/1.1\r\nContent-Length: 7\t\r\nHost: g\r\nX-Forwarded-Proto: https\r\nConnection: Keep-Alive\r\n\r\n",
}

func TestCommonHeadsArePlain(t *testing.T) {
	for _, text := range plainHeads {
		if _, size := plainHead([]byte(text + "{}\r\n\r\n")); size != len(text) {
			t.Errorf("%q has the size %d", text, size)
		}
	}
}

// Were the two to disagree on a request, one could be hidden in another.
func FuzzPlainHead(f *testing.F) {
	for _, text := range plainHeads {
		f.Add([]byte(text))
	}
	for _, fields := range []string{
		"Content-Length: 1\r\nContent-Length: 2", "Content-Length: +1", "Content-Length: 1,1", "Content-Length: 1_0", "Content-Length : 1",
		"Content-Length: 9223372036854775808", "Content-Length: 1\r\nTransfer-Encoding: chunked", "Content-Length: 1\r\n 2",
		"Content-Length: 1\r\nA: b\nTransfer-Encoding: chunked", "Content-Length: 1\r\nA: b\n\nGET / HTTP/1.1", "Content-Length: 1\r\nA: b\rC: d",
		"Content-Length: 1\r\nConnection: keep-alive, close", "Content-Length: 1\r\nHoſt: g", "Content-Length: 1\r\nTraceparent: a\r\nTraceparent: b",
	} {
		f.Add([]byte("POST /acs HTTP/1.1\r\nHost: g\r\n" + fields + "\r\n\r\nbody"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, size := plainHead(data)
		if size == 0 {
			return
		}
		in := bufio.NewReader(bytes.NewReader(data))
		r, err := http.ReadRequest(in)
		if err != nil {
			t.Fatal(err)
		}
		rest, _ := io.ReadAll(in)
		want := head{r.ContentLength, r.Header.Get("X-Forwarded-Proto"), r.Header.Get("Traceparent")}
		if got != want || size != len(data)-len(rest) || r.Method != http.MethodPost || r.Close || r.TransferEncoding != nil ||
			r.Header.Get("Expect") != "" || !slices.Contains([]string{"/", "/acs", "/acs/"}, r.RequestURI) {
			t.Errorf("got %+v of %d bytes, but net/http reads %+v of %d", got, size, r, len(data)-len(rest))
		}
	})
}
