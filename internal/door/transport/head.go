package transport

import (
	"bytes"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// A head is what matters of a request's headers.
type head struct {
	length                      int64 // of the body, or -1 if that is not known
	forwardedProto, traceparent string
}

// plainHead reads the head that data starts with, and returns its size. That is 0
// unless it is all there, and of a plain post: one to the ACS endpoint that states
// its length once, in digits alone, and asks nothing else of HTTP.
//
// Every other request is for net/http to take or refuse, so nothing here may be lenient.
func plainHead(data []byte) (h head, size int) {
	end := bytes.Index(data, []byte("\r\n\r\n"))
	if end < 0 {
		return head{}, 0
	}
	start, fields, _ := strings.Cut(string(data[:end]), "\r\n")
	if start != "POST /acs HTTP/1.1" && start != "POST / HTTP/1.1" && start != "POST /acs/ HTTP/1.1" {
		return head{}, 0
	}
	var lines, hosts, lengths, protos, parents int
	for line := range strings.SplitSeq(fields, "\r\n") {
		name, value, ok := strings.Cut(line, ":")
		value = strings.Trim(value, " \t")
		is := func(known string) bool { return len(name) == len(known) && strings.EqualFold(name, known) }
		switch lines++; {
		case !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			ok = false
		case is("Host"):
			hosts, ok = hosts+1, httpguts.ValidHostHeader(value)
		case is("Content-Length"):
			n, err := strconv.ParseUint(value, 10, 63)
			lengths, h.length, ok = lengths+1, int64(n), err == nil
		case is("X-Forwarded-Proto"):
			protos, h.forwardedProto = protos+1, value
		case is("Traceparent"):
			parents, h.traceparent = parents+1, value
		case is("Connection"):
			ok = strings.EqualFold(value, "keep-alive")
		case is("Transfer-Encoding"), is("Expect"), is("Upgrade"), is("Trailer"):
			ok = false
		}
		if !ok {
			return head{}, 0
		}
	}
	if lines > maxHeaders || hosts != 1 || lengths != 1 || protos > 1 || parents > 1 {
		return head{}, 0
	}
	return h, end + len("\r\n\r\n")
}
