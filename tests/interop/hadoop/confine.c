// A preload that keeps the tests' JVMs on loopback. MapReduce's master has no setting for where it listens.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, __CONST_SOCKADDR_ARG given, socklen_t length) {
    union {
        struct sockaddr_storage any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } to = {0};
    memcpy(&to, given.__sockaddr__, length < sizeof to ? length : sizeof to);
    if (to.any.ss_family == AF_INET && to.v4.sin_addr.s_addr == 0)
        inet_pton(AF_INET, "127.0.0.1", &to.v4.sin_addr);
    // A JVM's socket serves both families, and its callers use IPv4.
    if (to.any.ss_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&to.v6.sin6_addr))
        inet_pton(AF_INET6, "::ffff:127.0.0.1", &to.v6.sin6_addr);
    return syscall(SYS_bind, fd, &to, length);
}

// This is the name by which they tell each other where they listen.
int gethostname(char *name, size_t room) {
    strncpy(name, "localhost", room);
    return 0;
}
