import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import org.apache.pdfbox.pdmodel.*;
import org.apache.pdfbox.pdmodel.font.PDType1Font;
import org.apache.pdfbox.rendering.PDFRenderer;
import org.apache.pdfbox.text.PDFTextStripper;

public class Pages {
    public static void main(String[] args) throws Exception {
        var bytes = new ByteArrayOutputStream();
        try (var document = new PDDocument()) {
            for (int i = 0; i < Integer.parseInt(args[0]); i++) {
                document.addPage(new PDPage());
                try (var page = new PDPageContentStream(document, document.getPage(i))) {
                    page.setNonStrokingColor(0.2f, 0.5f, i / 50f);
                    page.addRect(40, 40, 300, 100 + i);
                    page.fill();
                    page.beginText();
                    page.setFont(PDType1Font.HELVETICA, 30);
                    page.newLineAtOffset(50, 500);
                    page.showText("Page é " + i);
                    page.endText();
                }
            }
            document.save(bytes);
        }
        try (var document = PDDocument.load(bytes.toByteArray())) {
            System.out.print(new PDFTextStripper().getText(document));
            var image = new PDFRenderer(document).renderImageWithDPI(3, 40);
            System.out.println(Arrays.hashCode(image.getRGB(0, 0, image.getWidth(), image.getHeight(), null, 0, image.getWidth())));
        }
    }
}
