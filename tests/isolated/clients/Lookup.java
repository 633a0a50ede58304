import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.Collections;
import java.util.Hashtable;
import java.util.Map;
import javax.naming.Context;
import javax.naming.NamingException;
import javax.naming.directory.InitialDirContext;

/**
 * Prints what Java finds for each argument, as lines of `argument result`. Addresses and reverse names come from
 * InetAddress. The SRV targets of a name that starts with an underscore come from JNDI, which is a DNS client of its own.
 */
public class Lookup {
  static void printTargets(String question) throws NamingException {
    var settings = new Hashtable<>(Map.of(Context.INITIAL_CONTEXT_FACTORY, "com.sun.jndi.dns.DnsContextFactory"));
    var records = new InitialDirContext(settings).getAttributes(question, new String[] {"SRV"}).get("SRV");
    if (records == null) return;
    for (Object record : Collections.list(records.getAll()))
      System.out.println(question + " " + record.toString().split(" ")[3]);
  }

  static void printAddresses(String question) throws UnknownHostException {
    boolean isAddress = question.matches("[0-9.]+|.*:.*");
    for (InetAddress address : InetAddress.getAllByName(question)) {
      // Java gives the name only if that resolves back to the address, as ZooKeeper's peer check relies on.
      String result = isAddress ? address.getCanonicalHostName() : address.getHostAddress();
      if (!isAddress || !result.equals(address.getHostAddress())) System.out.println(question + " " + result);
    }
  }

  public static void main(String[] questions) {
    for (String question : questions) {
      try {
        if (question.startsWith("_")) {
          printTargets(question);
        } else {
          printAddresses(question);
        }
      } catch (NamingException | UnknownHostException error) {
        System.err.println(question + ": " + error);
      }
    }
  }
}
