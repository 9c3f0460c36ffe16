// Where the vault is, and who calls it.

#ifndef KEYSHRED_ENDPOINT_H_
#define KEYSHRED_ENDPOINT_H_

#include <string>

namespace keyshred {

// Each field names the variable that FromEnvironment reads.
struct Endpoint {
  static Endpoint FromEnvironment();

  // KEYSHRED_DIR: the data directory of a server on this machine. Its socket
  // is used unless there is an address.
  std::string dir;
  // KEYSHRED_ADDRESS: "host:port", or those of a cluster's nodes with commas
  // between. Always TLS.
  std::string address;
  // KEYSHRED_TOKEN. If set, it decides the rights on the socket too.
  std::string token;
  // KEYSHRED_CA: the PEM file that the server's certificate must chain to.
  // Empty means the system's authorities.
  std::string ca_file;
  // KEYSHRED_CLIENT_CERT and KEYSHRED_CLIENT_KEY: PEM files for mutual TLS.
  std::string cert_file;
  std::string key_file;
};

}  // namespace keyshred

#endif  // KEYSHRED_ENDPOINT_H_
