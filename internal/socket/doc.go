// Package socket reads and writes the connections that every step crosses, without
// telling Go's scheduler of each system call.
//
// Go's sockets never block, but Go treats each call as one that might. It wakes its
// monitor thread, which then polls every 20 µs and gives the caller's processor to
// another thread whenever the kernel runs the peer first. Where the database or the
// agents share the machine, that takes a seventh of the server's time.
package socket
