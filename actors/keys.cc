#include "actors/keys.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <zmq.h>

#include <array>
#include <map>
#include <memory>

#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using Buffer = std::unique_ptr<BIO, decltype(&BIO_free)>;

constexpr size_t kLargestFile = size_t{1} << 20;
constexpr size_t kZ85Length = 40;
constexpr int64_t kDay = 86400;

void require(bool done) {
  if (!done) fail("OpenSSL could not make the keys");
}

Key new_key() {
  Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  require(key != nullptr);
  return key;
}

/// Without an issuer, it is the authority's own.
Certificate certify(const std::string& name, const Key& key, const char* purpose, X509* issuer,
                    const Key& issuer_key) {
  Certificate made(X509_new(), X509_free);
  uint64_t serial = 0;
  require(made && RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1);
  X509_set_version(made.get(), X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(made.get()), serial >> 1);
  X509_gmtime_adj(X509_getm_notBefore(made.get()), -kDay);
  X509_gmtime_adj(X509_getm_notAfter(made.get()), 3650 * kDay);
  X509_set_pubkey(made.get(), key.get());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made.get()), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(made.get(), X509_get_subject_name(issuer != nullptr ? issuer : made.get()));
  X509_EXTENSION* extension = X509V3_EXT_conf_nid(
      nullptr, nullptr, issuer != nullptr ? NID_ext_key_usage : NID_basic_constraints, purpose);
  require(extension != nullptr && X509_add_ext(made.get(), extension, -1) == 1);
  X509_EXTENSION_free(extension);
  require(X509_sign(made.get(), issuer_key.get(), EVP_sha256()) > 0);
  return made;
}

template <class Write>
std::string pem(const Write& write) {
  const Buffer buffer(BIO_new(BIO_s_mem()), BIO_free);
  require(buffer && write(buffer.get()) == 1);
  std::string text(BIO_ctrl_pending(buffer.get()), '\0');
  BIO_read(buffer.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

std::string pem_of(const Certificate& certificate) {
  return pem([&](BIO* out) { return PEM_write_bio_X509(out, certificate.get()); });
}

std::string name_of(Keys::Role role) {
  return role == Keys::Role::kCoordinator ? "coordinator" : "worker";
}

}  // namespace

void Keys::generate() const {
  std::map<std::string, std::string> files;
  // The authority's key is not kept, so nobody can ever be added to this set.
  const Key authority_key = new_key();
  const Certificate authority =
      certify("optswarm", authority_key, "critical,CA:TRUE", nullptr, authority_key);
  files["ca.pem"] = pem_of(authority);
  for (const Role role : {Role::kCoordinator, Role::kWorker}) {
    // By their purposes, a worker's certificate cannot pose as the coordinator's.
    const Key key = new_key();
    const char* purpose = role == Role::kCoordinator ? "serverAuth" : "clientAuth";
    files[name_of(role) + ".pem"] =
        pem_of(certify("optswarm " + name_of(role), key, purpose, authority.get(), authority_key));
    files[name_of(role) + ".key"] = pem([&](BIO* out) {
      return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    });
  }
  for (const std::string side : {"server", "client"}) {
    std::array<char, kZ85Length + 1> open{};
    std::array<char, kZ85Length + 1> secret{};
    if (zmq_curve_keypair(open.data(), secret.data()) != 0) fail("ZeroMQ was built without CURVE");
    files[side + ".secret"] = secret.data() + std::string("\n");
    files[side == "server" ? "server.public" : "clients.allow"] = open.data() + std::string("\n");
  }
  std::error_code unused;
  for (const auto& [name, content] : files) {
    if (fs::exists(folder_ / name, unused))
      refuse("{}: there are keys already; choose another folder", (folder_ / name).string());
  }
  for (const auto& [name, content] : files)
    write_file(folder_ / name, content, name.ends_with(".key") || name.ends_with(".secret"));
}

Keys::Tls Keys::tls(Role role) const {
  Tls files{.authority = folder_ / "ca.pem",
            .certificate = folder_ / (name_of(role) + ".pem"),
            .key = folder_ / (name_of(role) + ".key")};
  // CAF reads them only when a peer comes, and then throws.
  const auto read = [](const fs::path& file, auto* parse, auto* release) {
    const std::string text = read_file(file, kLargestFile);
    const Buffer buffer(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
    auto* parsed = parse(buffer.get(), nullptr, nullptr, nullptr);
    if (parsed == nullptr)
      refuse("{}: it is not a key or certificate from `optswarm keygen`", file.string());
    return std::shared_ptr<std::remove_pointer_t<decltype(parsed)>>(parsed, release);
  };
  read(files.authority, PEM_read_bio_X509, X509_free);
  const auto certificate = read(files.certificate, PEM_read_bio_X509, X509_free);
  const auto key = read(files.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (X509_check_private_key(certificate.get(), key.get()) != 1)
    refuse("{}: it is not the key of {}", files.key.string(), files.certificate.string());
  return files;
}

std::set<std::string> Keys::curve_keys(const char* name) const {
  const fs::path file = folder_ / name;
  std::set<std::string> keys;
  for (const std::string& line : split(plain_text(read_file(file, kLargestFile)), '\n')) {
    // What follows a key, after a space, is a comment.
    const std::string key(trim(line).substr(0, trim(line).find(' ')));
    std::array<uint8_t, 32> decoded{};
    if (key.empty()) continue;
    if (key.size() != kZ85Length || zmq_z85_decode(decoded.data(), key.c_str()) == nullptr) {
      refuse("{}: a line is not a CURVE key of {} characters", file.string(), kZ85Length);
    }
    keys.insert(key);
  }
  return keys;
}

std::string Keys::curve_key(const char* name) const {
  const std::set<std::string> keys = curve_keys(name);
  if (keys.size() != 1) refuse("{}: it must hold one CURVE key", (folder_ / name).string());
  return *keys.begin();
}

void Trust::check(const Address& address) const {
  if (keys || insecure || address.is_loopback()) return;
  refuse(
      "{} is not on loopback, so it needs keys\n  pass --keys DIR, from `optswarm keygen DIR`, or "
      "--insecure on a network that you trust",
      address.str());
}

}  // namespace optswarm
