package exercise;

import static exercise.Main.use;

import java.io.*;
import java.lang.management.ManagementFactory;
import java.security.*;
import java.util.UUID;
import java.util.logging.*;
import javax.crypto.*;
import javax.crypto.spec.*;
import javax.xml.parsers.*;
import javax.xml.stream.*;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.dom.DOMSource;
import javax.xml.transform.stream.StreamResult;
import org.xml.sax.helpers.DefaultHandler;

class Services {
    static void logging() {
        Logger logger = Logger.getLogger("exercise.part");
        logger.addHandler(new StreamHandler(new ByteArrayOutputStream(), new SimpleFormatter()));
        logger.fine(() -> "hidden");
        logger.log(Level.INFO, "shown {0}", 1);
        logger.log(Level.WARNING, "failed", new IOException());
        System.getLogger("exercise").log(System.Logger.Level.DEBUG, "hidden");
    }

    static InputStream document() {
        return new ByteArrayInputStream("""
                <?xml version="1.0" encoding="UTF-8"?>
                <!-- A comment --><list xmlns="urn:a" xmlns:b="urn:b"><item id="1" b:kind='x'>one &amp; &#50;<![CDATA[<]]></item><item/></list>
                """.getBytes());
    }

    static void xml() throws Exception {
        var parsers = SAXParserFactory.newInstance();
        parsers.setNamespaceAware(true);
        parsers.newSAXParser().parse(document(), new DefaultHandler());
        var tree = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(document());
        var item = (org.w3c.dom.Element) tree.getDocumentElement().getElementsByTagName("item").item(0);
        use(item.getAttribute("id"), item.getTextContent(), item.getChildNodes().getLength(), item.appendChild(tree.createElement("new")));
        TransformerFactory.newInstance().newTransformer().transform(new DOMSource(tree), new StreamResult(new StringWriter()));
        XMLStreamWriter writer = XMLOutputFactory.newInstance().createXMLStreamWriter(new StringWriter());
        for (XMLStreamReader reader = XMLInputFactory.newInstance().createXMLStreamReader(document()); reader.hasNext(); reader.next()) {
            if (reader.isStartElement()) writer.writeStartElement(reader.getLocalName());
            if (reader.isCharacters()) writer.writeCharacters(reader.getText());
        }
        writer.writeEndDocument();
    }

    static void security() throws Exception {
        byte[] key = new byte[16];
        new SecureRandom().nextBytes(key);
        for (String name : new String[] {"SHA-256", "SHA-1", "MD5"}) use(MessageDigest.getInstance(name).digest(key).length);
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(key, "HmacSHA256"));
        Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding");
        cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(key, "AES"), new GCMParameterSpec(128, new byte[12]));
        use(UUID.randomUUID(), mac.doFinal(key).length, cipher.doFinal(key).length);
    }

    static void others() throws Exception {
        use(new java.sql.Timestamp(0), java.sql.Date.valueOf("2020-01-01"), java.sql.DriverManager.drivers().count(),
                java.beans.Introspector.getBeanInfo(Reflective.Bean.class).getPropertyDescriptors().length, ManagementFactory.getRuntimeMXBean().getUptime(),
                ManagementFactory.getPlatformMBeanServer().getMBeanCount(), ProcessHandle.current().pid(), java.text.Normalizer.normalize("\u00e9", java.text.Normalizer.Form.NFD));
    }
}
